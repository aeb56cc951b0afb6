"""Writes the C++ of a program. The header of each model defines the macros that it uses."""

from plan import Member, Program, Variable
from toolchains import HERE


def member_source(model: str, member: Member) -> str:
    """Returns the source file of `member`."""
    lines = [f'#include "{HERE / model}.h"', "BEGIN_DEVICE_CODE"]
    for callee in member.calls:
        lines.append(f"DEVICE unsigned f{callee}(unsigned);")
    for variable in member.variables:
        lines.append(declaration(variable, member))
    lines.append("template <unsigned N> DEVICE unsigned times(unsigned x) { return N * x; }")
    lines += function_lines(member)
    lines.append("END_DEVICE_CODE")

    if member.has_kernel:
        lines.append(f"KERNEL(run{member.number}, f{member.number})")
    return "\n".join(lines) + "\n"


def declaration(variable: Variable, member: Member) -> str:
    """Returns how `member` declares or defines `variable`."""
    name = variable.name
    type_name = "IN_IMAGE" if variable.has_image_scope else "VARIABLE"
    if variable.kind == "constant":
        type_name = "CONSTANT"
    definition = f"{type_name} {name} {{{variable.initial}}};"

    if variable.kind in ("inline", "static"):
        return f"{variable.kind} {definition}"
    if variable.kind == "template":
        return f"template <int> {definition}"
    if variable.kind == "in_function":
        body = f"static unsigned value = {variable.initial}; return value;"
        return f"inline DEVICE unsigned &{name}() {{ {body} }}"
    if variable.owner == member.number:
        return f"extern EXTERNAL {type_name} {name}; {definition}"
    return f"extern EXTERNAL {type_name} {name};"


def function_lines(member: Member) -> list[str]:
    """Returns the device function of `member`. Its result depends on all that it reaches."""
    lines = [f"DEVICE unsigned f{member.number}(unsigned x) {{", f"  x = x * {member.factor} + 1;"]
    if member.template is not None:
        lines.append(f"  x = times<{member.template}>(x);")
    for callee in member.calls:
        lines.append(f"  x = x + f{callee}(x);")
    for variable in member.variables:
        value = value_of(variable)
        if variable.kind != "constant":
            lines.append(f"  {value} += x;")
        lines.append(f"  x = 3 * x + {value};")
    return lines + ["  return x;", "}"]


def value_of(variable: Variable) -> str:
    """Returns the expression by which device code reads and writes `variable`."""
    if variable.kind == "template":
        return f"VALUE({variable.name}<7>)"
    if variable.kind == "in_function":
        return f"{variable.name}()"
    return f"VALUE({variable.name})"


def main_source(program: Program) -> str:
    """Returns the host code that launches the kernels, and prints their results."""
    lines = ['extern "C" int printf(const char *, ...);']
    for number in sorted(set(program.launches)):
        lines.append(f"unsigned run{number}(unsigned);")
    lines.append("int main() {")
    for argument, number in enumerate(program.launches):
        lines.append(f'  printf("%u ", run{number}({argument}));')
    return "\n".join(lines) + "\n}\n"
