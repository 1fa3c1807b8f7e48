"""A small plant as an FMU, written and compiled here, for FMI 2 or 3.

    tau x' = k u − x, solved exactly;   y = x;   power = u x;   echo = w
    count = number + 1;   off = not on;   doubled = 2 vector (FMI 3 only)

Its state is in global variables, as that of many real FMUs is.
"""

import shutil
import subprocess
import zipfile

import pytest

SOURCE = r"""
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
enum { U, W, Y, POWER, ECHO, K, TAU, X, LIMIT, END, CLOCK, SETTLED, VECTOR, DOUBLED, SIZE };
static struct { double r[SIZE], vector[8]; int number, on, running; uint64_t size; } m, copy;
static void *logger, *environment;

static void *make(void) {
    memset(&m, 0, sizeof m);
    m.r[W] = 7, m.r[K] = 2, m.r[TAU] = 5, m.r[LIMIT] = m.r[END] = 1e9, m.size = 2;
    return &m;
}
static int get(const unsigned *refs, size_t n, double *to) {
    m.r[Y] = m.r[X], m.r[POWER] = m.r[U] * m.r[X], m.r[ECHO] = m.r[W];
    for (; n--; refs++)
        if (*refs != DOUBLED) *to++ = m.r[*refs];
        else for (size_t k = 0; k < m.size; k++) *to++ = 2 * m.vector[k];
    return 0;
}
static int set(const unsigned *refs, size_t n, const double *from) {
    for (; n--; refs++)
        if (*refs == TAU && m.running) return 3;
        else if (*refs != VECTOR) m.r[*refs] = *from++;
        else for (size_t k = 0; k < m.size; k++) m.vector[k] = *from++;
    return 0;
}
static int start(void) {
    if (m.r[TAU] <= 0) return SAY("tau must be above %d", "tau must be above 0", 0), 3;
    if (m.r[SETTLED]) m.r[X] = m.r[K] * m.r[U];
    return m.running = 1, 0;
}
static int step(double t, double h) {
    if (!m.running || fabs(t - m.r[CLOCK]) > 1e-9) return 3;
    m.r[X] += (m.r[K] * m.r[U] - m.r[X]) * -expm1(-h / m.r[TAU]), m.r[CLOCK] = t + h;
    return m.r[X] > m.r[LIMIT] ? SAY("boils at %g", "boils at 1", m.r[LIMIT]), 3 : 0;
}
#define ENDED (m.r[CLOCK] >= m.r[END] - 1e-9)
#define REFS void *c, const unsigned *refs, size_t n
"""
SAY = {
    2: "((void (*)(void *, const char *, int, const char *, const char *, ...))logger)"
    '(environment, "", 3, "", format, value)',
    3: '((void (*)(void *, int, const char *, const char *))logger)(environment, 3, "", text)',
}
BOTH = {
    "ExitInitializationMode": "(void *c) { return start(); }",
    "GetFMU{s}tate": "(void *c, void **s) { copy = m, *s = &copy; return 0; }",
    "SetFMU{s}tate": "(void *c, void *s) { m = copy; return 0; }",
    "SerializedFMU{s}tateSize": "(void *c, void *s, size_t *n) { *n = sizeof m; return 0; }",
    "SerializeFMU{s}tate": "(void *c, void *s, void *to, size_t n) { memcpy(to, s, n); return 0; }",
}
RESTORE = "(void *c, void *from, size_t n, void **s) { *s = memcpy(&copy, from, n); return 0; }"
FUNCTIONS = {
    2: {
        "*Instantiate": "(char *a, int b, char *c, char *d, void **f)"
        "{ logger = f[0], environment = f[4]; return make(); }",
        "SetupExperiment": "(void *c, int a, double b, double t) { m.r[CLOCK] = t; return 0; }",
        "GetReal": "(REFS, double *v) { return get(refs, n, v); }",
        "SetReal": "(REFS, double *v) { return set(refs, n, v); }",
        "GetInteger": "(REFS, int *v) { *v = m.number + 1; return 0; }",
        "SetInteger": "(REFS, int *v) { m.number = *v; return 0; }",
        "GetBoolean": "(REFS, int *v) { *v = !m.on; return 0; }",
        "SetBoolean": "(REFS, int *v) { m.on = *v; return 0; }",
        "DoStep": "(void *c, double t, double h) { int s = step(t, h); return s ? s : 2 * ENDED; }",
        "GetBooleanStatus": "(void *c, int kind, int *v) { *v = ENDED; return 0; }",
        "GetRealStatus": "(void *c, int kind, double *v) { *v = m.r[END]; return 0; }",
        "DeSerializeFMUstate": RESTORE,
    },
    3: {
        "*InstantiateCoSimulation": "(char *a, char *b, char *c, bool d, bool e, bool f, bool g,"
        "void *h, size_t i, void *env, void *log)"
        "{ logger = log, environment = env; return make(); }",
        "EnterInitializationMode": "(void *c, bool a, double b, double t)"
        "{ m.r[CLOCK] = t; return 0; }",
        "GetFloat64": "(REFS, double *v) { return get(refs, n, v); }",
        "SetFloat64": "(REFS, double *v) { return set(refs, n, v); }",
        "GetInt32": "(REFS, int *v) { *v = m.number + 1; return 0; }",
        "SetInt32": "(REFS, int *v) { m.number = *v; return 0; }",
        "SetUInt64": "(REFS, uint64_t *v) { m.size = *v; return 0; }",
        "GetBoolean": "(REFS, bool *v) { *v = !m.on; return 0; }",
        "SetBoolean": "(REFS, bool *v) { m.on = *v; return 0; }",
        "DoStep": "(void *c, double t, double h, bool a, bool *b, bool *end, bool *d, double *last)"
        "{ int s = step(t, h); *end = ENDED, *last = m.r[END]; return s; }",
        "DeserializeFMUState": RESTORE,
    },
}
# Name, type, causality, further attributes and start. The reference is the place in this list.
VARIABLES = [
    ("u", "Real", "input", "", 0),
    ("w", "Real", "input", "", 7),
    ("y", "Real", "output", "", None),
    ("power", "Real", "output", "", None),
    ("echo", "Real", "output", "", None),
    ("k", "Real", "parameter", 'variability="tunable"', 2),
    ("wall.tau", "Real", "parameter", 'variability="fixed"', 5),
    ("x", "Real", "local", 'initial="exact"', 0),
    ("limit", "Real", "parameter", 'variability="fixed"', 1e9),
    ("end", "Real", "parameter", 'variability="fixed"', 1e9),
    ("clock", "Real", "output", "", None),
    ("settled", "Real", "parameter", 'variability="fixed"', 0),
    ("vector", "Array", "input", "", "0 0"),
    ("doubled", "Array", "output", "", None),
    ("size", "UInt64", "structuralParameter", 'variability="fixed"', 2),
    ("number", "Integer", "input", 'variability="discrete"', 0),
    ("count", "Integer", "output", 'variability="discrete"', None),
    ("on", "Boolean", "input", 'variability="discrete"', "false"),
    ("off", "Boolean", "output", 'variability="discrete"', None),
]
FEEDTHROUGH = {
    "y": [],
    "power": ["u"],
    "echo": ["w"],
    "clock": [],
    "count": ["number"],
    "off": ["on"],
    "doubled": ["vector"],
}


def description(version):
    lines, numbers = [], {}
    for reference, (name, kind, causality, more, start) in enumerate(VARIABLES):
        head = f'name="{name}" valueReference="{reference}" causality="{causality}" {more}'
        start = "" if start is None else f'start="{start}"'
        if version == 3:
            size = '<Dimension valueReference="14"/>' * (kind == "Array")
            kind = {"Real": "Float64", "Array": "Float64", "Integer": "Int32"}.get(kind, kind)
            lines.append(f"<{kind} {head} {start}>{size}</{kind}>")
            numbers[name] = reference
        elif kind not in ("Array", "UInt64"):
            lines.append(f"<ScalarVariable {head}><{kind} {start}/></ScalarVariable>")
            numbers[name] = len(lines)

    def unknowns(tag, needs):
        opening = "<Unknown index" if version == 2 else f"<{tag} valueReference"
        text = "".join(
            f'{opening}="{numbers[name]}" dependencies="{" ".join(str(numbers[n]) for n in on)}"/>'
            for name, on in needs.items()
            if name in numbers
        )
        return f"<{tag}s>{text}</{tag}s>" if version == 2 else text

    s = "s" if version == 2 else "S"
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="{version}.0" modelName="tiny" guid="a" instantiationToken="a">
<CoSimulation modelIdentifier="tiny" canGetAndSetFMU{s}tate="true" canSerializeFMU{s}tate="true"/>
<DefaultExperiment stepSize="0.5"/>
<ModelVariables>{"".join(lines)}</ModelVariables>
<ModelStructure>{unknowns("Output", FEEDTHROUGH)}{unknowns("InitialUnknown", {"y": ["u"]})}
</ModelStructure></fmiModelDescription>"""


def members(version, folder):
    """The FMU's files, by name."""
    fmpy = pytest.importorskip("fmpy")
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    prefix, s = f"fmi{version}", "s" if version == 2 else "S"
    slave = fmpy.fmi2.FMU2Slave if version == 2 else fmpy.fmi3.FMU3Slave
    written = {name.format(s=s): body for name, body in BOTH.items()} | FUNCTIONS[version]
    others = {name[4:] for name in dir(slave) if name.startswith(prefix)}
    others -= {name.lstrip("*") for name in written}
    source = f"#define SAY(format, text, value) {SAY[version]}\n{SOURCE}" + "\n".join(
        f"{'void *' if name[0] == '*' else 'int '}{prefix}{name.lstrip('*')}{body}"
        for name, body in (dict.fromkeys(others, "(void) { return 0; }") | written).items()
    )
    library = folder / f"tiny{fmpy.sharedLibraryExtension}"
    command = ["cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", library, "-lm"]
    subprocess.run(command, input=source, text=True, check=True)
    platform = fmpy.platform if version == 2 else fmpy.platform_tuple
    return {
        "modelDescription.xml": description(version),
        f"binaries/{platform}/{library.name}": library.read_bytes(),
    }


def pack(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return path
