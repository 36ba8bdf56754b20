"""The reference with one mistake written into it."""

import inspect
import textwrap
from dataclasses import dataclass
from pkgutil import resolve_name
from types import CodeType

from dppfl_reference.adapter import adapter


@dataclass(frozen=True)
class Fault:
    """In the function `where`, the text `right` becomes `wrong`. That breaks one of `rules`."""

    name: str
    op: str
    rules: str
    where: str
    right: str
    wrong: str


class Faulty:
    """The mistake is there only while it answers, since the suite consults the same reference."""

    def __init__(self, fault):
        target = resolve_name(fault.where)
        self.function = getattr(target, "fget", getattr(target, "__func__", target))
        source = inspect.getsource(self.function)
        assert source.count(fault.right) == 1, f"{fault.where} has changed: plant this fault anew"
        module = compile(textwrap.dedent(source.replace(fault.right, fault.wrong)), "", "exec")
        (self.code,) = (
            constant
            for constant in module.co_consts
            if isinstance(constant, CodeType) and constant.co_name == self.function.__name__
        )

    def hello(self):
        return adapter.hello()

    def call(self, op, input):
        original, self.function.__code__ = self.function.__code__, self.code
        try:
            return adapter.call(op, input)
        finally:
            self.function.__code__ = original
