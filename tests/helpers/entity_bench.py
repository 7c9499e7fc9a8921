"""Runs one VHDL entity alone in GHDL. Python sets its inputs and reads its outputs, cycle by cycle, through a pipe."""

import contextlib
import random
import re
import subprocess
from typing import NamedTuple

import jinja2
import numpy as np
from support import run_tool

from fxnn.hardware.design import Constant, Word
from fxnn.vhdl_gen.emit.constants import aggregate, integers
from fxnn.vhdl_gen.emit.rendering import BLOCKS, block_files

_HOST_FIELDS = {"writing": "std_logic", "reading": "std_logic", "address": "unsigned", "data": "host_word"}
_READERS = {
    "std_logic": "next_bits(1)(0)",
    "boolean": 'next_bits(1) = "1"',
    "natural": "to_integer(unsigned(next_bits(31)))",
    "integer": "to_integer(signed(next_bits(32)))",
    "signed": "signed(next_bits({}'length))",
    "unsigned": "unsigned(next_bits({}'length))",
}
_WRITERS = {
    "boolean": "to_logic({})",
    "natural": "to_unsigned({}, 31)",
    "integer": "to_signed({}, 32)",
    "integer_array": "as_bytes({})",
}
_PATIENCE = 2000  # Cycles in which no beat moves.

# A line holds each input in binary, lowest bit first. The answer holds the outputs just before the clock's edge.
_BENCH = jinja2.Template("""
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use std.textio.all;
{% for package in packages %}use work.{{ package }}.all;
{% endfor %}
entity bench is
end entity bench;

architecture simulation of bench is
{% for each in generics %}  constant {{ each.name }} : {{ each.subtype }} := {{ values.get(each.name, each.default) }};
{% endfor %}
{% for each in ports %}  signal {{ each.name }} : {{ each.subtype }};
{% endfor %}
{% if packages %}
  function as_bytes (numbers : integer_array) return unsigned is
    variable result : unsigned(8 * numbers'length - 1 downto 0);
  begin
    for place in numbers'range loop
      result(8 * place + 7 downto 8 * place) := to_unsigned(numbers(place) mod 256, 8);
    end loop;
    return result;
  end function as_bytes;
{% endif %}
begin
  tested : entity work.{{ entity }}
    {% if generics %}generic map ({{ generics | join(", ", "name") }}){% endif %}
    port map ({{ ports | join(", ", "name") }});

  serve : process
    variable asked, answered : line;

    impure function next_bits (length : positive) return std_logic_vector is
      variable result : std_logic_vector(length - 1 downto 0) := (others => '0');
      variable digit  : character;
    begin
      for place in natural loop
        read(asked, digit);
        exit when digit = ' ';
        result(place mod length) := '1' when digit = '1' else '0';
      end loop;
      return result;
    end function next_bits;
  begin
    while not endfile(input) loop
      readline(input, asked);
      clk <= '0';
{% for signal, reader in readers.items() %}      {{ signal }} <= {{ reader }};
{% endfor %}
      wait for 1 ns;
      write(answered, "="{% for writer in writers.values() %} & " " & to_string({{ writer }}){% endfor %});
      writeline(output, answered);
      flush(output);
      clk <= '1';
      wait for 1 ns;
    end loop;
    wait;
  end process serve;
end architecture simulation;
""")


class Declared(NamedTuple):
    name: str
    direction: str
    subtype: str
    default: str


def _declared(clause, text):
    found = re.search(rf"(?ms)^  {clause} \((.*?)^  \);", re.sub(r"--.*", "", text))
    pattern = r"(?m)^\s*(\w+)\s*: (?:(in|out) +)?(.*?)(?:\s*:= (.*?))?;?\s*$"
    return [Declared(*parts) for parts in re.findall(pattern, found[1])] if found else []


def _marks(ports, direction):
    """The type of each signal. A record's fields count as signals."""
    marks = {}
    for port in ports:
        if port.direction == direction and port.subtype == "host_bus":
            marks |= {f"{port.name}.{field}": mark for field, mark in _HOST_FIELDS.items()}
        elif port.direction == direction and port.name != "clk":
            marks[port.name] = re.match(r"\w+", port.subtype)[0]
    return marks


def _literal(value):
    if isinstance(value, Constant):
        return aggregate(integers(value).reshape(-1).tolist())
    if isinstance(value, tuple | list):
        return aggregate(value)
    return f'"{value}"' if isinstance(value, str) and not isinstance(value, Word) else str(value)


def pack(values, width):
    """Returns one word, with the first value in its lowest bits."""
    return sum(int(value) % (1 << width) << width * lane for lane, value in enumerate(np.ravel(values)))


def beats(signal, words):
    return [{signal: word} for word in words]


class Stopped(AssertionError):
    """The simulator has ended, and this is what it printed."""


class Simulation:
    def __init__(self, entity, generics, folder):
        text = (BLOCKS / f"{entity}.vhd").read_text()
        declared, ports = _declared("generic", text), _declared("port", text)
        assert set(generics) <= {each.name for each in declared}
        inputs, outputs = _marks(ports, "in"), _marks(ports, "out")
        bench = _BENCH.render(
            entity=entity,
            packages=re.findall(r"use work\.(\w+)", text),
            generics=declared,
            values={name: _literal(value) for name, value in generics.items()},
            ports=ports,
            readers={name: _READERS.get(mark, "next_bits({}'length)").format(name) for name, mark in inputs.items()},
            writers={name: _WRITERS.get(mark, "{}").format(name) for name, mark in outputs.items()},
        )
        # With only the units that it uses, a fault in another file cannot reach this test.
        (folder / "bench.vhd").write_bytes(b"".join(block_files([entity]).values()) + bench.encode())
        run_tool(folder, "ghdl", "-a", "--std=08", "bench.vhd")
        command = ["ghdl", "--elab-run", "--std=08", "bench", "--ieee-asserts=disable"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._process = subprocess.Popen(command, cwd=folder, text=True, **pipes)
        self.inputs = {name.replace(".", "_"): 0 for name in inputs}
        self._outputs = [name.replace(".", "_") for name in outputs]
        self.random = random.Random(0)
        self.cycles = 0

    def tick(self, **inputs):
        """Runs a cycle, and returns its outputs. Inputs stay as they were last set. An undefined output is None."""
        assert inputs.keys() <= self.inputs.keys()
        self.inputs |= inputs
        with contextlib.suppress(BrokenPipeError):  # What it printed says why.
            line = "".join(f"{int(value):b}"[::-1] + " " for value in self.inputs.values())
            print(line, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer.startswith("="):
            raise Stopped(answer + self.close())
        self.cycles += 1
        words = (None if word.strip("01") else int(word, 2) for word in answer.split()[1:])
        return dict(zip(self._outputs, words, strict=True))

    def reset(self):
        if "rst" in self.inputs:
            self.tick(rst=1, **{name: 0 for name in self.inputs if name.endswith("valid") or name == "go"})
            self.inputs["rst"] = 0

    def close(self):
        return "" if self._process.returncode is not None else self._process.communicate(timeout=60)[0]

    def stalls(self):
        """Yields whether to wait in each cycle. Spells of few and of many stalls let buffers fill and run empty."""
        while True:
            share = self.random.choice([0, 0.3, 0.5, 0.9])
            yield from (self.random.random() < share for _ in range(16))

    def flow(self, sent, expected, stalls=True, around=None, most_cycles=None):
        """Sends and checks beats, and returns the cycles in which each output's were taken.

        Both have a list of beats for each prefix of `valid` and `ready`. A beat has a value for each of its signals.
        `around` stands for logic outside: it takes a cycle's outputs, and returns inputs for the next.
        """
        moved = {port: [] for port in sent | expected}
        waits = {port: self.stalls() if stalls else iter(bool, True) for port in moved}
        offered = dict.fromkeys(moved, False)
        cycle, last_move, inputs = 0, 0, {}
        while cycle != most_cycles:
            is_done = all(len(moved[port]) == len(each) for port, each in (sent | expected).items())
            if is_done and cycle > last_move + 8:  # Time for a beat too many to show.
                break
            assert cycle < last_move + _PATIENCE, f"it hangs after these beats: {moved}"
            for port, each in sent.items():
                offered[port] = offered[port] or (len(moved[port]) < len(each) and not next(waits[port]))
                inputs |= each[len(moved[port])] if offered[port] else self.random.choice(each)
                inputs[f"{port}valid"] = offered[port]
            inputs |= {f"{port}ready": not next(waits[port]) for port in expected}
            outputs = self.tick(**inputs)
            for port, each in expected.items():
                number = len(moved[port])
                assert outputs[f"{port}valid"] in (1, offered[port]), f"{port}valid falls before beat {number} is taken"
                offered[port] = outputs[f"{port}valid"]
                if offered[port]:
                    assert number < len(each), f"{port}valid offers a beat too many"
                    given = {signal: outputs[signal] for signal in each[number]}
                    assert given == each[number], f"beat {number} is {given}, and should be {each[number]}"
            for port in moved:
                if offered[port] and (inputs | outputs)[f"{port}ready"]:
                    moved[port].append(cycle)
                    offered[port], last_move = False, cycle
            cycle, inputs = cycle + 1, around(outputs) if around else {}
        return moved

    def check(self, sent, expected, around=None):
        """Runs with no stall, and then with stalls before and after a reset in mid-flow. Returns the first's cycles."""
        calm = self.flow(sent, expected, False, around)
        self.reset()
        self.flow(sent, expected, True, around, most_cycles=max(map(max, calm.values())) // 2 + 1)
        self.reset()
        self.flow(sent, expected, True, around)
        return calm


def check_stages(simulation, stages, inputs, expected):
    """Drives `advance` as a pipeline that stalls at random does. Each result must stand after the last stage."""
    held, waiting, checked = [None] * stages, list(range(len(inputs))), 0
    in_stalls, out_stalls = simulation.stalls(), simulation.stalls()
    while checked < len(inputs):
        number = waiting[0] if waiting and not next(in_stalls) else None
        last, advance = held[-1], 0
        if last is not None and not next(out_stalls):
            held[-1], checked = None, checked + 1
        for stage in reversed(range(1, stages)):
            if held[stage] is None and held[stage - 1] is not None:
                held[stage], held[stage - 1] = held[stage - 1], None
                advance |= 1 << stages - 1 - stage
        if held[0] is None and number is not None:
            held[0] = waiting.pop(0)
            advance |= 1 << stages - 1
        outputs = simulation.tick(advance=advance, **inputs[checked % len(inputs) if number is None else number])
        assert last is None or outputs == expected[last]


class Bench:
    """Starts simulations of one entity, and ends them."""

    def __init__(self, entity, folder):
        self.entity, self.folder = entity, folder
        self.simulations = []

    def start(self, **generics):
        folder = self.folder / str(len(self.simulations))
        folder.mkdir()
        self.simulations.append(simulation := Simulation(self.entity, generics, folder))
        simulation.reset()
        return simulation
