/* FMI 2 co-simulation around a controller that deadtime has exported.
 *
 * The controller ticks at the start time and once each period after it. A step runs every tick
 * from its start up to, but not at, its end. Outputs read at a tick's time come from a trial of
 * that tick on a copy of the state, so they follow the inputs at once, and reading changes nothing.
 *
 * Names here have no underscore, so that none can meet one of the controller's.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fmi2Functions.h"
#include "fmu-model.h"

/* Value references count through the outputs, the inputs and then the parameters. */
enum { FIRSTINPUT = OUTPUTS, FIRSTPARAMETER = OUTPUTS + INPUTS, REALS = FIRSTPARAMETER + PARAMETERS };

/* All that a saved state holds. */
typedef struct {
    char guid[sizeof GUID];
    Controller controller;
    double inputs[INPUTS + 1], outputs[OUTPUTS];
    double start, time, ticks;
    int stepping;
} State;

typedef struct {
    State state;
    Controller trial;
    double trialOutputs[OUTPUTS];
    int trialIsCurrent;
    fmi2CallbackLogger logger;
    fmi2ComponentEnvironment environment;
    char name[];
} Instance;

static fmi2Status fail(fmi2Component c, const char *problem, const char *subject) {
    Instance *self = c;
    if (self && self->logger)
        self->logger(self->environment, self->name, fmi2Error, "logStatusError", problem, subject);
    return fmi2Error;
}

static fmi2Status noSuch(fmi2Component c, size_t count, const char *what) {
    return count ? fail(c, "There is no such %s.", what) : fmi2OK;
}

/* How far the importer's sum of steps may have strayed by the given time, in seconds. */
static double slack(const State *s, double time) {
    return fmin(1e-6 * PERIOD + 1e-9 * fabs(time - s->start) + 1e-15 * fabs(time), 0.01 * PERIOD);
}

static double nextTick(const State *s) { return s->start + s->ticks * PERIOD; }

/* Offsets are taken out and put back in double precision, whatever the controller's is. */
static void tick(Controller *controller, const double inputs[], double outputs[]) {
    Number in[INPUTS + 1] = {0}, out[OUTPUTS];
    for (int k = 0; k < INPUTS; k++)
        in[k] = (Number)(inputs[k] - DEVIATIONS * startInputs[k]);
    STEP(controller, in, out);
    for (int k = 0; k < OUTPUTS; k++)
        outputs[k] = out[k] + DEVIATIONS * startOutputs[k];
}

static const double *presentOutputs(Instance *self) {
    const State *s = &self->state;
    if (nextTick(s) > s->time + slack(s, s->time))
        return s->outputs;
    if (!self->trialIsCurrent) {
        self->trial = s->controller;
        tick(&self->trial, s->inputs, self->trialOutputs);
        self->trialIsCurrent = 1;
    }
    return self->trialOutputs;
}

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }

const char *fmi2GetVersion(void) { return fmi2Version; }

fmi2Status fmi2Reset(fmi2Component c) {
    Instance *self = c;
    State *s = &self->state;
    memset(s, 0, sizeof *s);
    memcpy(s->guid, GUID, sizeof GUID);
    memcpy(s->inputs, startInputs, sizeof s->inputs);
    INIT(&s->controller);
    self->trialIsCurrent = 0;
    return fmi2OK;
}

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *functions, fmi2Boolean visible,
                              fmi2Boolean loggingOn) {
    Instance *self = name && functions ? calloc(1, sizeof *self + strlen(name) + 1) : NULL;
    (void)resources, (void)visible, (void)loggingOn;
    if (!self)
        return NULL;
    strcpy(self->name, name);
    self->logger = functions->logger;
    self->environment = functions->componentEnvironment;
    if (type != fmi2CoSimulation || !guid || strcmp(guid, GUID)) {
        fail(self, "This FMU is for co-simulation, with the GUID %s.", GUID);
        free(self);
        return NULL;
    }
    fmi2Reset(self);
    return self;
}

void fmi2FreeInstance(fmi2Component c) { free(c); }

fmi2Status fmi2SetupExperiment(fmi2Component c, fmi2Boolean hasTolerance, fmi2Real tolerance,
                               fmi2Real start, fmi2Boolean hasStop, fmi2Real stop) {
    State *s = &((Instance *)c)->state;
    (void)hasTolerance, (void)tolerance, (void)hasStop, (void)stop;
    if (s->stepping || !isfinite(start))
        return fail(c, "%s needs a finite start time, before initialisation.", __func__);
    s->start = s->time = start;
    return fmi2OK;
}

fmi2Status fmi2EnterInitializationMode(fmi2Component c) { return (void)c, fmi2OK; }

fmi2Status fmi2ExitInitializationMode(fmi2Component c) {
    ((Instance *)c)->state.stepping = 1;
    return fmi2OK;
}

fmi2Status fmi2Terminate(fmi2Component c) {
    ((Instance *)c)->state.stepping = 0;
    return fmi2OK;
}

fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real step, fmi2Boolean noRollback) {
    Instance *self = c;
    State *s = &self->state;
    const double end = time + step, last = end - slack(s, end);
    (void)noRollback;
    if (!s->stepping)
        return fail(c, "%s comes before initialisation, or after the end.", __func__);
    if (!(step >= 0 && step < 1e15 * PERIOD && fabs(time - s->time) <= 0.01 * fmax(PERIOD, step)))
        return fail(c, "%s must go forward from where the last step ended.", __func__);
    for (; nextTick(s) < last; s->ticks++) {
        tick(&s->controller, s->inputs, s->outputs);
        self->trialIsCurrent = 0;
    }
    s->time = end;
    return fmi2OK;
}

fmi2Status fmi2GetReal(fmi2Component c, const fmi2ValueReference refs[], size_t n, fmi2Real to[]) {
    Instance *self = c;
    for (size_t k = 0; k < n; k++) {
        if (refs[k] >= REALS)
            return noSuch(c, 1, "real");
        if (refs[k] >= FIRSTPARAMETER)
            to[k] = GET(&self->state.controller, (int)refs[k] - FIRSTPARAMETER);
        else if (refs[k] >= FIRSTINPUT)
            to[k] = self->state.inputs[refs[k] - FIRSTINPUT];
        else
            to[k] = presentOutputs(self)[refs[k]];
    }
    return fmi2OK;
}

fmi2Status fmi2SetReal(fmi2Component c, const fmi2ValueReference refs[], size_t n,
                       const fmi2Real from[]) {
    Instance *self = c;
    self->trialIsCurrent = 0;
    for (size_t k = 0; k < n; k++) {
        if (refs[k] < FIRSTINPUT || refs[k] >= REALS)
            return noSuch(c, 1, "input or parameter");
        if (refs[k] < FIRSTPARAMETER)
            self->state.inputs[refs[k] - FIRSTINPUT] = from[k];
        else if (!SET(&self->state.controller, (int)refs[k] - FIRSTPARAMETER, (Number)from[k]))
            return fail(c, "%s cannot take that value.", parameterNames[refs[k] - FIRSTPARAMETER]);
    }
    return fmi2OK;
}

/* The one integer is the controller's fault bits. */
fmi2Status fmi2GetInteger(fmi2Component c, const fmi2ValueReference refs[], size_t n,
                          fmi2Integer to[]) {
    for (size_t k = 0; k < n; k++) {
        if (refs[k] != REALS)
            return noSuch(c, 1, "integer");
        to[k] = (fmi2Integer)((Instance *)c)->state.controller.faults;
    }
    return fmi2OK;
}

fmi2Status fmi2GetFMUstate(fmi2Component c, fmi2FMUstate *saved) {
    return fmi2DeSerializeFMUstate(c, (const fmi2Byte *)&((Instance *)c)->state, sizeof(State), saved);
}

fmi2Status fmi2SetFMUstate(fmi2Component c, fmi2FMUstate saved) {
    Instance *self = c;
    if (!saved)
        return noSuch(c, 1, "state");
    memcpy(&self->state, saved, sizeof(State));
    self->trialIsCurrent = 0;
    return fmi2OK;
}

fmi2Status fmi2FreeFMUstate(fmi2Component c, fmi2FMUstate *saved) {
    (void)c;
    if (saved) {
        free(*saved);
        *saved = NULL;
    }
    return fmi2OK;
}

fmi2Status fmi2SerializedFMUstateSize(fmi2Component c, fmi2FMUstate saved, size_t *size) {
    (void)c, (void)saved;
    *size = sizeof(State);
    return fmi2OK;
}

fmi2Status fmi2SerializeFMUstate(fmi2Component c, fmi2FMUstate saved, fmi2Byte to[], size_t size) {
    if (!saved || size < sizeof(State))
        return fail(c, "%s needs a state, and room for it.", __func__);
    memcpy(to, saved, sizeof(State));
    return fmi2OK;
}

fmi2Status fmi2DeSerializeFMUstate(fmi2Component c, const fmi2Byte from[], size_t size,
                                   fmi2FMUstate *saved) {
    if (size != sizeof(State) || memcmp(from, GUID, sizeof GUID))
        return fail(c, "That state is not from the FMU %s on this platform.", GUID);
    if (!*saved && !(*saved = malloc(size)))
        return fail(c, "%s is out of memory.", __func__);
    memcpy(*saved, from, size);
    return fmi2OK;
}

/* The rest of the interface, which this model has no use for. Only errors are ever logged. */

fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t n, const fmi2String which[]) {
    return (void)c, (void)on, (void)n, (void)which, fmi2OK;
}

#define NOVARIABLES(function, Value) \
    fmi2Status function(fmi2Component c, const fmi2ValueReference refs[], size_t n, Value v[]) { \
        return (void)refs, (void)v, noSuch(c, n, "variable"); \
    }
NOVARIABLES(fmi2SetInteger, const fmi2Integer)
NOVARIABLES(fmi2GetBoolean, fmi2Boolean)
NOVARIABLES(fmi2SetBoolean, const fmi2Boolean)
NOVARIABLES(fmi2GetString, fmi2String)
NOVARIABLES(fmi2SetString, const fmi2String)

#define NODERIVATIVES(function, Value) \
    fmi2Status function(fmi2Component c, const fmi2ValueReference refs[], size_t n, \
                        const fmi2Integer orders[], Value v[]) { \
        return (void)refs, (void)orders, (void)v, noSuch(c, n, "derivative"); \
    }
NODERIVATIVES(fmi2SetRealInputDerivatives, const fmi2Real)
NODERIVATIVES(fmi2GetRealOutputDerivatives, fmi2Real)

fmi2Status fmi2GetDirectionalDerivative(fmi2Component c, const fmi2ValueReference unknowns[],
                                        size_t n, const fmi2ValueReference knowns[], size_t m,
                                        const fmi2Real seed[], fmi2Real result[]) {
    return (void)unknowns, (void)knowns, (void)m, (void)seed, (void)result, noSuch(c, n, "derivative");
}

fmi2Status fmi2CancelStep(fmi2Component c) { return noSuch(c, 1, "pending step"); }

fmi2Status fmi2GetRealStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Real *value) {
    *value = ((Instance *)c)->state.time;
    return kind == fmi2LastSuccessfulTime ? fmi2OK : fmi2Discard;
}

fmi2Status fmi2GetBooleanStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Boolean *value) {
    *value = fmi2False;
    return (void)c, kind == fmi2Terminated ? fmi2OK : fmi2Discard;
}

#define NOSTATUS(function, Value) \
    fmi2Status function(fmi2Component c, const fmi2StatusKind kind, Value *value) { \
        return (void)c, (void)kind, (void)value, fmi2Discard; \
    }
NOSTATUS(fmi2GetStatus, fmi2Status)
NOSTATUS(fmi2GetIntegerStatus, fmi2Integer)
NOSTATUS(fmi2GetStringStatus, fmi2String)
