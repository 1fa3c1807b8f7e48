"""An exported FMU's modelDescription.xml."""

import re
from collections import Counter
from importlib.metadata import version
from typing import Any
from xml.etree import ElementTree

from deadtime.errors import DiagramError
from deadtime.export.code import CCode
from deadtime.model.primitives import Delay, Input, Previous, Primitive

_NOT_IN_A_NAME = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_ABILITIES = (
    "canHandleVariableCommunicationStepSize",
    "canNotUseMemoryManagementFunctions",
    "canGetAndSetFMUstate",
    "canSerializeFMUstate",
)


def model_description(code: CCode, guid: str, sources: list[str]) -> bytes:
    """The variables come in the order in which the wrapper counts their value references."""
    names = [*code.outputs, *code.inputs, *code.parameters]
    _check_names(names)
    root = ElementTree.Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=_NOT_IN_A_NAME.sub(" ", code.sampled.diagram.name),
        guid=guid,
        description=f"A controller that ticks every {code.period!r} s from the start time.",
        generationTool=f"deadtime {version('deadtime')}",
        variableNamingConvention="flat",
    )
    interface = _add(root, "CoSimulation", modelIdentifier=code.name)
    interface.attrib |= dict.fromkeys(_ABILITIES, "true")
    files = _add(interface, "SourceFiles")
    for name in sources:
        _add(files, "File", name=name)
    _add(_add(root, "LogCategories"), "Category", name="logStatusError")
    _add(root, "DefaultExperiment", startTime=0, stepSize=code.period)

    variables = _add(root, "ModelVariables")

    def declare(name: str, causality: str, variability: str, **more: Any) -> ElementTree.Element:
        place = {"name": name, "valueReference": len(variables)}
        return _add(
            variables,
            "ScalarVariable",
            **place,
            causality=causality,
            variability=variability,
            **more,
        )

    for name in code.outputs:
        _add(declare(name, "output", "discrete"), "Real")
    for name, start in zip(code.inputs, code.start_inputs, strict=True):
        _add(declare(name, "input", "continuous"), "Real", start=float(start))
    for name, start in code.parameters.items():
        _add(declare(name, "parameter", "tunable"), "Real", start=float(start))
    faults = "faults"
    while faults in names:
        faults += "_"
    meaning = f"The fault bits that {code.name}.h describes"
    _add(declare(faults, "local", "discrete", description=meaning), "Integer")

    structure = _add(root, "ModelStructure")
    outputs, at_start = _add(structure, "Outputs"), _add(structure, "InitialUnknowns")
    first_input = len(code.outputs) + 1  # indices count from 1
    parameters = range(first_input + len(code.inputs), len(names) + 1)
    for index, reaching in enumerate(_feedthrough(code), 1):
        inputs = [first_input + k for k in reaching]
        for parent, knowns in (outputs, inputs), (at_start, [*inputs, *parameters]):
            _add(parent, "Unknown", index=index, dependencies=" ".join(map(str, knowns)))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "UTF-8", xml_declaration=True)) + b"\n"


def _add(parent: ElementTree.Element, tag: str, **attributes: Any) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: str(x) for key, x in attributes.items()})


def _check_names(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1 or _NOT_IN_A_NAME.search(name):
            problem = "names two variables" if count > 1 else "has a control character"
            raise DiagramError(
                f"{name!r} {problem}, which FMI forbids. Rename the signal or block."
            )


def _feedthrough(code: CCode) -> list[list[int]]:
    """For each output, the inputs that can reach it within one tick."""
    system, *_, results = code.sampled.equations

    def passes(primitive: Primitive) -> slice:
        """More than `instant`, since a latch or logic's memory can change within a tick."""
        return primitive.instant if isinstance(primitive, Previous | Delay) else slice(None)

    reached = {
        channel.primitive.index: system.downstream(channel.outputs, passes)
        for channel in system.channels
        if isinstance(channel.primitive, Input)
    }
    return [[k for k in sorted(reached) if reached[k] & wire.terms.keys()] for wire in results]
