"""A block diagram, written as equations between named signals."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from deadtime import plots
from deadtime.checks import listing, unknown_name
from deadtime.errors import DiagramError
from deadtime.model.block import Block
from deadtime.model.signal import Operand, Place, Signal, as_signal, users_place

MAX_BLOCKS = 100_000


class Node(NamedTuple):
    """One use of a block, or (where `what` is a string) one reading of a named signal.

    `inputs` are earlier nodes' numbers; the last of them go to the keyword inputs `ports`.
    """

    what: Block | str
    inputs: tuple[int, ...]
    ports: tuple[str, ...]
    place: Place


@cache
def _file_name(path: str) -> str:
    return Path(path).name


def where(place: Place) -> str:
    """A place with no line is words, for a diagram that was not written in Python."""
    return f"{_file_name(place[0])}, line {place[1]}" if place[1] else place[0]


class Diagram:
    """Named signals, each an input or defined once by `d[name] = expression`.

    `d[name]` may be read before it is defined, which is how feedback is written. `inputs` lists
    the inputs' names, or maps each name to its width if some are vectors. `del d[name]`
    removes a signal, and `d.replace(name, expression)` defines it anew.
    """

    def __init__(self, name: str = "diagram", inputs: Iterable[str] | Mapping[str, int] = ()):
        if not isinstance(name, str):
            raise DiagramError(f"A diagram's name is text, not {name!r}. Pass inputs=[...].")
        if not isinstance(inputs, Mapping):
            names = [inputs] if isinstance(inputs, str) else list(inputs)
            inputs = dict.fromkeys(names, 1)
            if len(inputs) < len(names):
                raise DiagramError(f"The inputs {listing(names)} repeat a name. List each once.")
        for key, width in inputs.items():
            _check_name(key)
            if not (isinstance(width, Integral) and 1 <= int(width) <= MAX_BLOCKS):
                raise DiagramError(f"Input {key!r} has width {width!r}. Give a count from 1.")
        self.name = name
        self.inputs: dict[str, int] = dict(inputs)
        """Each input's width."""
        self.nodes: list[Node] = []
        self.definitions: dict[str, int] = {}
        """The number of the node that defines each signal."""
        self.blocks: dict[str, Block] = {}
        """The blocks that have a name."""
        self._numbers: dict[Signal, int] = {}

    @property
    def signals(self) -> list[str]:
        return [*self.inputs, *self.definitions]

    def __getitem__(self, name: str) -> Signal:
        _check_name(name)
        return Signal(name)

    def __setitem__(self, name: str, value: Operand) -> None:
        _check_name(name)
        if name in self:
            first = (
                "is an input"
                if name in self.inputs
                else f"is already defined ({where(self.nodes[self.definitions[name]].place)})"
            )
            raise DiagramError(
                f"Signal {name!r} {first} and is defined again at {where(users_place())}. Give "
                f"the second one another name, or write d.replace({name!r}, ...) if you mean to."
            )
        self.definitions[name] = self._add(as_signal(value))

    def __delitem__(self, name: str) -> None:
        """Remove a signal or an input, and the blocks that nothing else uses."""
        if name not in self:
            raise unknown_name("signal", name, self.signals)
        self.inputs.pop(name, None)
        self.definitions.pop(name, None)
        used = set(self.definitions.values())
        for k in reversed(range(len(self.nodes))):
            if k in used:
                used.update(self.nodes[k].inputs)
        moved = {old: new for new, old in enumerate(sorted(used))}
        kept = [self.nodes[k] for k in moved]
        self.nodes = [n._replace(inputs=tuple(moved[k] for k in n.inputs)) for n in kept]
        self.definitions = {signal: moved[k] for signal, k in self.definitions.items()}
        self.blocks = {block.name: block for block in self.uses(Block).values() if block.name}
        self._numbers = {signal: moved[k] for signal, k in self._numbers.items() if k in moved}

    def replace(self, name: str, value: Operand) -> None:
        """Define a signal anew, or an input as a signal. All that reads `d[name]` follows."""
        twin = self.copy()  # so that an error changes nothing
        del twin[name]
        twin[name] = value
        twin.definitions = dict.fromkeys(self.definitions, 0) | twin.definitions  # in their order
        vars(self).update(vars(twin))

    def _ipython_key_completions_(self) -> list[str]:
        return self.signals

    def __contains__(self, name: object) -> bool:
        return name in self.definitions or name in self.inputs

    def __iter__(self) -> Any:
        return iter(self.signals)

    def _add(self, root: Signal) -> int:
        """Append the expression's new nodes, inputs first, with no recursion."""
        numbers = self._numbers
        pending = [root]
        while pending:
            signal = pending[-1]
            missing = [each for each in signal.inputs if each not in numbers]
            if missing:
                pending.extend(reversed(missing))
            elif pending.pop() not in numbers:
                self._register(signal)
                numbers[signal] = len(self.nodes)
                inputs = tuple([numbers[each] for each in signal.inputs])
                self.nodes.append(Node(signal.what, inputs, signal.ports, signal.place))
        return numbers[root]

    def _register(self, signal: Signal) -> None:
        if len(self.nodes) >= MAX_BLOCKS:
            raise DiagramError(
                f"Diagram {self.name!r} has more than {MAX_BLOCKS:,} blocks and connections. "
                "Split it, or model the repeated part with fewer stages."
            )
        block = signal.what
        if isinstance(block, str) or block.name is None:
            return
        first = self.blocks.setdefault(block.name, block)
        if not _same(first, block):
            raise DiagramError(
                f"Two different blocks are named {block.name!r}; the second is at "
                f"{where(signal.place)}. Give each its own name."
            )

    def copy(self) -> Diagram:
        """A diagram with the same equations, which can be added to separately."""
        twin = Diagram(self.name, self.inputs)
        twin.nodes = self.nodes.copy()
        twin.definitions = self.definitions.copy()
        twin.blocks = self.blocks.copy()
        twin._numbers = self._numbers.copy()
        return twin

    __copy__ = copy

    def __getstate__(self) -> dict[str, Any]:
        # Expressions nest as deep as the diagram is long; `nodes` holds the same, flat.
        return {**self.__dict__, "_numbers": {}}

    def with_blocks(self, replacements: Mapping[str, Block]) -> Diagram:
        """A copy in which other blocks take the places, and the names, of named blocks.

        A block changes wherever it is used, inside subsystems too. A subsystem's block that has
        the same name but other parameters is another block, and stays.
        """
        swaps = {}
        for name, block in replacements.items():
            old = self._block_named(name)
            if not isinstance(block, Block):
                raise DiagramError(
                    f"{name!r} is a block, but is given {block!r:.60}. Give another block, or "
                    f"write '{name}.parameter'."
                )
            swaps[name] = old, block if block.name == name else block.renamed(name)
        return self._swapped(swaps)

    def with_parameters(self, changes: Mapping[str, Any]) -> Diagram:
        """A copy with other parameter values, each given as "block.parameter".

        "subsystem.block.parameter" changes a block in that subsystem alone, and
        "block.parameter[1]" one element of a list.
        """
        by_block: dict[str, dict[str, Any]] = {}
        for path, value in changes.items():
            owner = self._owner(path)
            by_block.setdefault(owner, {})[path[len(owner) + 1 :]] = value
        # Subsystems come last, so that their own changes add to those made everywhere.
        subsystems = [name for name in by_block if isinstance(self._block_named(name), Nested)]
        inside = {name: by_block.pop(name) for name in subsystems}
        twin = self._changed(by_block)
        return twin._changed(inside) if inside else twin

    def parameter(self, path: str) -> Any:
        """The present value of a parameter, named as for `with_parameters`."""
        owner = self._owner(path)
        return _parameter(self._block_named(owner), path[len(owner) + 1 :])

    def _changed(self, changes: Mapping[str, dict[str, Any]]) -> Diagram:
        return self.with_blocks(
            {name: self._block_named(name).with_parameters(new) for name, new in changes.items()}
        )

    def _owner(self, path: str) -> str:
        """The name of the block that "block.parameter" starts with."""
        for names in self._names_by_level():
            if owners := [name for name in names if path.startswith(f"{name}.")]:
                return max(owners, key=len)
        if path in self.blocks:
            raise DiagramError(f"{path!r} is a block. Write '{path}.parameter'.")
        raise unknown_name("named block", path.partition(".")[0], self.blocks)

    def _names_by_level(self) -> Iterator[dict[str, Block]]:
        """The diagram's own named blocks, and then those of each subsystem."""
        yield self.blocks
        for block in self.uses(Nested).values():
            yield from block.diagram._names_by_level()

    def _block_named(self, name: str) -> Block:
        if name in self.blocks:
            return self.blocks[name]
        found = [blocks[name] for blocks in self._names_by_level() if name in blocks]
        if not found:
            raise unknown_name("named block", name, self.blocks)
        if not all(_same(found[0], other) for other in found):
            raise DiagramError(
                f"Different blocks are named {name!r} in the subsystems of {self.name!r}. Name the "
                f"subsystem too, as 'subsystem.{name}.parameter'."
            )
        return found[0]

    def _swapped(self, swaps: Mapping[str, tuple[Block, Block]]) -> Diagram:
        """A copy with the second block of each pair, found by name, in place of the first."""
        twin = self.copy()
        rebuilt: dict[int, Block] = {}  # a subsystem that is used twice stays one block
        for k, block in self.uses(Block).items():
            if block.name and block.name in swaps and _same(block, swaps[block.name][0]):
                new = swaps[block.name][1]
            elif isinstance(block, Nested) and any(
                not swaps.keys().isdisjoint(names) for names in block.diagram._names_by_level()
            ):
                inner = block.diagram._swapped(swaps)
                new = rebuilt.setdefault(id(block), replace(block, diagram=inner))
            else:
                continue
            twin.nodes[k] = Node(new, *self.nodes[k][1:])
            if new.name is not None:
                twin.blocks[new.name] = new
        return twin

    def uses[B: Block](self, kind: type[B]) -> dict[int, B]:
        """The blocks of a class, by the number of each node that uses one."""
        return {k: node.what for k, node in enumerate(self.nodes) if isinstance(node.what, kind)}

    def output_of(self, node: int) -> Signal:
        """What a node puts out, to name or to use in this diagram's further equations."""
        signal = Signal(self.nodes[node].what)
        self._numbers[signal] = node
        return signal

    def use_of(self, node: int) -> Signal:
        """A node's block applied to its inputs, which this diagram's further equations may use."""
        what, reads, ports, place = self.nodes[node]
        use = Signal(what, tuple(map(self.output_of, reads)), ports)
        use.place = place
        return use

    def node_of(self, name: str) -> int:
        """The node that defines a signal."""
        return self.definitions[name]

    def name_of(self, node: int) -> str | None:
        """The first signal that a node defines, if any."""
        return next((name for name, k in self.definitions.items() if k == node), None)

    def rewired(
        self, node: int, edit: Callable[[Signal], Operand], inputs: Iterable[str] = ()
    ) -> Diagram:
        """A copy in which `edit(use)` stands for a node, under its names and for all its readers.

        `use` is the node's block applied to its inputs. The copy has the further scalar `inputs`.
        Later nodes get new numbers.
        """
        twin = Diagram(self.name, self.inputs | dict.fromkeys(inputs, 1))
        twin.nodes = self.nodes[: node + 1]
        use = twin.use_of(node)
        twin.nodes.pop()
        shift = twin._add(as_signal(edit(use))) - node

        def moved(k: int) -> int:
            return k + shift if k >= node else k

        for later in self.nodes[node + 1 :]:
            twin.nodes.append(later._replace(inputs=tuple(map(moved, later.inputs))))
        twin.definitions = {name: moved(k) for name, k in self.definitions.items()}
        twin.blocks = {block.name: block for block in twin.uses(Block).values() if block.name}
        return twin

    def inlined(self, node: int) -> Diagram:
        """A copy with a named subsystem's equations in its place, each name as "subsystem.name".

        They run as when the subsystem is enabled and never reset.
        """
        subsystem = self.uses(Nested)[node]
        inner, prefix = subsystem.diagram, f"{subsystem.name}."
        if "trigger" in self.nodes[node].ports:
            raise subsystem.refuse(
                "it is triggered, so it has no clock. Analyse its diagram alone."
            )
        twin = self.rewired(node, lambda _: [self[prefix + name] for name in subsystem.outputs])
        for name, read in zip(inner.inputs, self.nodes[node].inputs, strict=False):
            twin[prefix + name] = twin.output_of(read)
        first = len(twin.nodes)
        for what, reads, ports, place in inner.nodes:
            if isinstance(what, str):
                what = prefix + what
            elif what.name:
                name = prefix + what.name
                what = twin.blocks.setdefault(name, what.renamed(name))
            twin.nodes.append(Node(what, tuple(first + k for k in reads), ports, place))
        twin.definitions |= {prefix + name: first + k for name, k in inner.definitions.items()}
        return twin

    def draw(self, path: str | Path | None = None) -> plots.Drawing:
        """The diagram as a picture, also written to `path` (.svg, .png or .pdf) if given."""
        return plots.draw(self, path)

    def _repr_svg_(self) -> str | None:
        try:
            return str(self.draw()._repr_svg_())
        except DiagramError:  # unfinished or too large, so Jupyter shows the text instead
            return None

    def __repr__(self) -> str:
        return (
            f"<Diagram {self.name!r}: inputs {listing(self.inputs) or 'none'}; "
            f"signals {listing(self.definitions) or 'none'}>"
        )


@dataclass(frozen=True)
class Nested(Block):
    """A block that holds a diagram, and puts out its signals `outputs`."""

    diagram: Diagram
    outputs: Any


def _parameter(block: Block, path: str) -> Any:
    """A parameter of the block, or of a named block inside it."""
    if "." in path and isinstance(block, Nested):
        return block.diagram.parameter(path)
    parts = list(getattr(block, "parts", ()))  # those of a block made by algebra
    for part in parts:
        if path.startswith(prefix := f"{part.name}."):
            return _parameter(part, path.removeprefix(prefix))
        parts += getattr(part, "parts", ())
    return block.parameter(path)


def _same(first: Block, second: Block) -> bool:
    return first is second or first == second


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name:
        raise DiagramError(f"{name!r} cannot name a signal. Give text, such as 'y'.")
