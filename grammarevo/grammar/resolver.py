"""Find what a form in angle brackets stands for, and add the rules that repeated parts imply."""

from collections.abc import Iterable

from grammarevo.errors import suggest
from grammarevo.grammar.diagnostics import Mistake
from grammarevo.grammar.drafts import Draft, Option, join_text
from grammarevo.grammar.forms import Repeat, read_constant, read_repeat
from grammarevo.grammar.limits import MAX_EXPANSION
from grammarevo.grammar.rules import Constant, Reference

# A suggestion compares a name with every rule's, which is too slow to do for thousands.
_COMPARISONS = 100_000
_LONGEST_SUGGESTED = 100


class Undefined(Mistake):
    """A name that no rule has."""

    def __init__(self, name: str) -> None:
        super().__init__(f"<{name}> is not defined.")
        self.name = name


class Resolver:
    """The names of one grammar. `implied` gathers the rules of its repeated parts."""

    def __init__(self, names: Iterable[str], sge: bool) -> None:
        self.defined = {name: Reference(name) for name in names}
        self.implied: dict[str, Draft] = {}
        self._sge = sge
        self._forms: dict[str, Reference | Constant] = dict(self.defined)
        self._repeats: dict[Repeat, Reference] = {}
        self._expansion = 0
        self._comparisons = 0

    def resolve(self, form: str, place: str) -> Reference | Constant:
        """Return the symbol for what stands between `<` and `>`. A defined name wins."""
        if form not in self._forms:
            self._forms[form] = read_constant(form) or self._read_repeat(form, place)
        return self._forms[form]

    def nearest(self, name: str) -> str:
        """Suggest the defined name that is nearest to `name`, if one is near."""
        self._comparisons += len(self.defined)
        if self._comparisons > _COMPARISONS or len(name) > _LONGEST_SUGGESTED:
            return ""
        for known in self.defined:
            if known.casefold() == name.casefold():
                return suggest(known, [known])
        return suggest(name, self.defined)

    def expand(self, count: int) -> None:
        """Account for `count` symbols that the file stands for but does not spell out."""
        if self._expansion + count > MAX_EXPANSION:
            raise Mistake(
                f"The ranges and repeated parts up to here stand for more than {MAX_EXPANSION:,} "
                "symbols. Use <int:0..9> for numbers and <x+> for long lists."
            )
        self._expansion += count

    def _read_repeat(self, form: str, place: str) -> Reference:
        repeat = read_repeat(form, self._sge)
        if repeat is None or repeat.item not in self.defined:
            raise Undefined(repeat.item if repeat else form)
        return self._rule_of(repeat, place)

    def _rule_of(self, repeat: Repeat, place: str) -> Reference:
        if repeat in self._repeats:
            return self._repeats[repeat]
        self.expand(sum(repeat.counts))
        # A name can't hold a separator, so such rules are numbered.
        name = repeat.label
        number = len(self._repeats)
        while (
            name in self.defined
            or name in self.implied
            or (repeat.separator and name == repeat.label)
        ):
            number += 1
            name = f"{repeat.label}~{number}"
        reference = self._repeats[repeat] = Reference(name)
        draft = self.implied[name] = Draft(place, [], implied=True)
        bodies = [repeat.copies(count) for count in repeat.counts]
        if repeat.most is None and repeat.least == 0 and repeat.separator:
            bodies.append([self._rule_of(repeat._replace(least=1), place)])
        elif repeat.most is None:
            bodies.append([Reference(repeat.item), repeat.separator, reference])
        draft.options.extend(Option(join_text(body), None, place) for body in bodies)
        return reference
