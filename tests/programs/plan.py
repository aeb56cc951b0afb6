"""Draws a program of several libraries from a seed, and works out what it must print."""

import random
from dataclasses import dataclass, field

WORD = 2**32

# Every member that uses a variable of these kinds defines it, and the link makes them one.
MERGED_KINDS = ["inline", "template", "in_function"]
# One member defines a variable of these kinds. Others may use it, unless it is `static`.
OWNED_KINDS = ["extern", "constant", "static"]
# SYCL's device code can have no such variables.
NOT_IN_SYCL = ["in_function", "constant"]


@dataclass
class Variable:
    """A device variable."""

    name: str
    kind: str
    initial: int
    # The number of the member that defines it, for one of OWNED_KINDS.
    owner: int | None
    # Whether SYCL keeps it in the image, and not in memory that all images share.
    has_image_scope: bool


@dataclass
class Member:
    """A source file with one device function, and perhaps a kernel that calls it."""

    number: int
    # The number of its library. The application's own file has none.
    library: int | None
    factor: int
    # The argument of the function template that it calls, if it calls that.
    template: int | None
    has_kernel: bool
    calls: list[int] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)


@dataclass
class Program:
    """Members use only earlier members, so libraries use only earlier libraries."""

    library_count: int
    members: list[Member] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    # The members whose kernels `main` launches, in that order.
    launches: list[int] = field(default_factory=list)

    def members_of(self, library: int | None) -> list[Member]:
        """Returns the members of a library, or the application's own."""
        return [member for member in self.members if member.library == library]


def draw_program(dice: random.Random, model: str) -> Program:
    """Returns a program of one to four libraries."""
    program = Program(library_count=dice.randint(1, 4))
    homes: list[int | None] = []
    for library in range(program.library_count):
        homes += [library] * dice.choice([1, 1, 2, 2, 3])
    if dice.random() < 0.35:
        homes.append(None)

    has_variables = dice.random() < 0.75
    for number, home in enumerate(homes):
        member = Member(
            number=number,
            library=home,
            factor=dice.randrange(3, 1000, 2),
            template=dice.choice([None, 3, 5]),
            has_kernel=number == len(homes) - 1 or dice.random() < 0.75,
        )
        member.calls = dice.sample(range(number), min(number, dice.choice([0, 1, 1, 2])))
        program.members.append(member)
        if has_variables:
            for _ in range(dice.choice([0, 0, 1, 2])):
                add_variable(dice, model, program, member)

    # A program that leaves some kernels out links only some of the members.
    kernels = [member.number for member in program.members if member.has_kernel]
    used = dice.sample(kernels, dice.randint((len(kernels) + 1) // 2, len(kernels)))
    program.launches = used + dice.choices(used, k=3)
    return program


def add_variable(dice: random.Random, model: str, program: Program, member: Member) -> None:
    """Makes `member` use one more variable: a new one, or one of another member."""
    usable = []
    for variable in program.variables:
        is_later = variable.owner is not None and variable.owner > member.number
        if variable.kind != "static" and not is_later and variable not in member.variables:
            usable.append(variable)
    if usable and dice.random() < 0.6:
        member.variables.append(dice.choice(usable))
        return

    kinds = MERGED_KINDS + OWNED_KINDS
    if model == "sycl":
        kinds = [kind for kind in kinds if kind not in NOT_IN_SYCL]
    kind = dice.choice(kinds)
    variable = Variable(
        name=f"v{len(program.variables)}",
        kind=kind,
        initial=dice.randrange(100),
        owner=member.number if kind in OWNED_KINDS else None,
        has_image_scope=model == "sycl" and dice.random() < 0.5,
    )
    program.variables.append(variable)
    member.variables.append(variable)


def change_member(dice: random.Random, model: str, program: Program) -> Member:
    """Changes a member of a library as a developer would between two builds, and returns it."""
    member = dice.choice([member for member in program.members if member.library is not None])
    member.factor += 2

    more = dice.choice(["nothing", "variable", "call"])
    if more == "variable":
        add_variable(dice, model, program, member)
    if more == "call" and member.number > 0:
        member.calls.append(dice.randrange(member.number))
    return member


def expected_output(program: Program) -> str:
    """Returns what the program prints where each variable exists once."""
    values = {variable.name: variable.initial for variable in program.variables}
    results = []
    for argument, number in enumerate(program.launches):
        results.append(evaluate(program, values, program.members[number], argument))
    return " ".join(map(str, results))


def evaluate(program: Program, values: dict[str, int], member: Member, x: int) -> int:
    """Does what `sources.function_lines` makes the device function of `member` do."""
    x = (x * member.factor + 1) % WORD
    if member.template is not None:
        x = (x * member.template) % WORD
    for callee in member.calls:
        x = (x + evaluate(program, values, program.members[callee], x)) % WORD
    for variable in member.variables:
        if variable.kind != "constant":
            values[variable.name] = (values[variable.name] + x) % WORD
        x = (3 * x + values[variable.name]) % WORD
    return x
