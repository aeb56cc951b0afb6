"""Builds one program in both ways, changes it, builds it again, and compares what they print."""

import enum
import os
import random
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import plan
import sources
from toolchains import Toolchain

TIMEOUT_SECONDS = 600
LINKERS = ["bfd", "gold", "lld", "mold"]
# The status with which `repair` refuses, and that with which `verify` fails a link.
REFUSED = 2
FOUND = 1
# Without this, OpenMP would run a kernel on the host where its device code is missing.
ENVIRONMENT = os.environ | {"OMP_TARGET_OFFLOAD": "MANDATORY"}


class Result(enum.Enum):
    """How one build of a program has ended."""

    SAME = "prints what the vendor's link prints"
    RIGHT_ALONE = "prints what the source says, and the vendor's link does not"
    REFUSED = "refused by repair"
    LINK_STOPPED = "stopped by the link"
    START_STOPPED = "stopped at its start, as a member has changed since the repair"
    VERIFY_STOPPED = "stopped only by verify --link"
    NO_REFERENCE = "not compared, as neither it nor the vendor's program runs"
    WRONG = "WRONG"


@dataclass
class Outcome:
    """The result of one build, with its cause or with what was printed."""

    build: str
    result: Result
    detail: str = ""


class Trial:
    """One seed's program, in a folder of its own."""

    def __init__(self, toolchain: Toolchain, seed: int, folder: Path) -> None:
        self.toolchain = toolchain
        self.folder = folder
        self.dice = random.Random(seed)
        self.program = plan.draw_program(self.dice, toolchain.model)
        self.optimization = self.dice.choice(["-O0", "-O2"])
        self.is_together = self.dice.random() < 0.75
        self.is_application_repaired = self.dice.random() < 0.5
        self.libraries = [f"lib{number}.a" for number in range(self.program.library_count)]
        self.own_objects = [object_of(member) for member in self.program.members_of(None)]

    def run(self) -> list[Outcome]:
        """Returns the outcome of the first build and, if that has worked, those after a change."""
        (self.folder / "done").mkdir(parents=True)
        (self.folder / "main.cpp").write_text(sources.main_source(self.program))
        self.require(["g++", "-c", "main.cpp"])
        for member in self.program.members:
            self.compile(member)
        for number, library in enumerate(self.libraries):
            self.require(["ar", "rcs", library, *map(object_of, self.program.members_of(number))])
            shutil.copy(self.folder / library, self.folder / "done")

        first = self.repair_and_compare("first build", self.vendors_output())
        if first.result not in (Result.SAME, Result.RIGHT_ALONE):
            return [first]
        return [first, *self.rebuild()]

    def rebuild(self) -> list[Outcome]:
        member = plan.change_member(self.dice, self.toolchain.model, self.program)
        library = f"lib{member.library}.a"
        self.compile(member)
        self.require(["ar", "rs", library, object_of(member)])
        reference = self.vendors_output()

        # CMake makes a library anew, and make replaces the member in the finished one.
        if self.dice.random() < 0.5:
            shutil.copy(self.folder / library, self.folder / "done")
            return [self.repair_and_compare("library made anew", reference)]
        self.require(["ar", "rs", f"done/{library}", object_of(member)])
        unrepaired = self.link_and_compare("member replaced, no repair", reference, False)
        return [unrepaired, self.repair_and_compare("member replaced", reference)]

    def compile(self, member: plan.Member) -> None:
        name = f"m{member.number}.cpp"
        (self.folder / name).write_text(sources.member_source(self.toolchain.model, member))
        flags = [*self.toolchain.compile_flags, "-std=c++17", self.optimization]
        self.require([*self.toolchain.driver, *flags, "-c", name])

    def link_flags(self) -> list[str]:
        """A variable of image scope must lie in one image."""
        if any(variable.has_image_scope for variable in self.program.variables):
            return ["-fsycl-device-code-split=off"]
        return []

    def vendors_output(self) -> str | None:
        """Returns what the program prints after the vendor's link, if it links and runs."""
        # clang would pass the libraries by where no object outside them has device code.
        inputs = ["main.o", *map(object_of, self.program.members), *self.toolchain.runtime]
        command = [*self.toolchain.driver, *self.link_flags(), *inputs, "-o", "vendors"]
        if self.call(command).returncode != 0:
            return None
        ran = self.call(["./vendors"])
        return ran.stdout.strip() if ran.returncode == 0 else None

    def repair_and_compare(self, build: str, reference: str | None) -> Outcome:
        for name in self.own_objects:
            shutil.copy(self.folder / name, self.folder / "done")
        compiler = shlex.join([*self.toolchain.finisher, *self.link_flags()])
        for arguments in self.repairs():
            said = self.call(["fatbundle", "repair", *arguments, "--compiler", compiler, "--in-place"])
            if said.returncode != 0:
                result = Result.REFUSED if said.returncode == REFUSED else Result.WRONG
                prefix = "the vendor's fails too: " if reference is None else ""
                return Outcome(build, result, prefix + said.stderr)
        return self.link_and_compare(build, reference, True)

    def repairs(self) -> list[list[str]]:
        """Returns the arguments of each `repair`."""
        files = [f"done/{library}" for library in self.libraries]
        if self.is_application_repaired:
            files += [f"done/{name}" for name in self.own_objects]
        if self.is_together:
            return [self.dice.sample(files, len(files))]

        commands = []
        for position, file in enumerate(files):
            commands.append([file, *(f"--with={earlier}" for earlier in files[:position])])
        return commands

    def link_command(self) -> list[str]:
        libraries = [f"done/{library}" for library in reversed(self.libraries)]
        objects = ["main.o", *(f"done/{name}" for name in self.own_objects)]
        tail = [*self.toolchain.runtime, "-o", "ours"]
        if self.own_objects and not self.is_application_repaired:
            return [*self.toolchain.driver, *self.link_flags(), *objects, *libraries, *tail]

        if self.dice.random() < 0.5:
            self.dice.shuffle(libraries)
            libraries = ["-Wl,--start-group", *libraries, "-Wl,--end-group"]
        linker = self.dice.choice([name for name in LINKERS if shutil.which(f"ld.{name}")])
        collect = self.dice.choice(["-Wl,--gc-sections", "-Wl,--no-gc-sections"])
        return ["g++", f"-fuse-ld={linker}", collect, *objects, *libraries, *tail]

    def link_and_compare(self, build: str, reference: str | None, is_repaired: bool) -> Outcome:
        command = self.link_command()
        linked = self.call(command)
        if linked.returncode != 0:
            if reference is None or self.is_foreseen_to_fail(command):
                return Outcome(build, Result.LINK_STOPPED, linked.stderr)
            return Outcome(build, Result.WRONG, f"verify --link passes, but: {linked.stderr}")

        ran = self.call(["./ours"])
        if not is_repaired and "has changed since its repair" in ran.stderr:
            return Outcome(build, Result.START_STOPPED)
        printed = ran.stdout.strip() if ran.returncode == 0 else f"an error: {ran.stderr}"
        expected = plan.expected_output(self.program)
        if printed == reference:
            return Outcome(build, Result.SAME)
        if printed == expected:
            return Outcome(build, Result.RIGHT_ALONE, f"the vendor's prints {reference}")

        detail = f"it prints {printed}; the vendor's {reference}; the source says {expected}"
        excuse = excuse_for(command, ran.returncode != 0, is_repaired)
        if excuse is not None and self.is_foreseen_to_fail(command):
            return Outcome(build, Result.VERIFY_STOPPED, excuse)
        if reference is None and ran.returncode != 0:
            return Outcome(build, Result.NO_REFERENCE, detail)
        return Outcome(build, Result.WRONG, detail)

    def is_foreseen_to_fail(self, link_command: list[str]) -> bool:
        return self.call(["fatbundle", "verify", "--link", "--", *link_command]).returncode == FOUND

    def call(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        """Runs `command`, and adds it with all that it prints to the file `log`."""
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        with (self.folder / "log").open("a") as log:
            log.write(f"$ {shlex.join(command)}\n{done.stdout}{done.stderr}[{done.returncode}]\n")
        return done

    def require(self, command: list[str]) -> None:
        done = self.call(command)
        if done.returncode != 0:
            raise RuntimeError(f"{shlex.join(command)} has failed: {done.stderr}")


def excuse_for(link_command: list[str], has_crashed: bool, is_repaired: bool) -> str | None:
    """Returns why no link could have stopped this program, where docs/packaging.md says so."""
    if not has_crashed:
        return None
    if not is_repaired:
        return "no repair, and the program aborts"
    if "-fsycl" in link_command:
        return "icpx links an undefined device function, and the program aborts"
    return None


def object_of(member: plan.Member) -> str:
    """Returns the name of the object that `member` is compiled to."""
    return f"m{member.number}.o"
