"""What the searches for a refutation share: the problem, and a budget of steps."""

from pgmkit.imaps.semigraphoid import Masks


class Budget:
    def __init__(self, steps: float) -> None:
        self.left = steps

    def spend(self, steps: float = 1) -> bool:
        """False once it has run out."""
        self.left -= steps
        return self.left >= 0


class Problem:
    """To keep the premises and break the claim, in at most ``max_steps`` for each search."""

    def __init__(self, size: int, premises: list[Masks], claim: Masks, max_steps: int) -> None:
        self.size, self.premises, self.claim, self.max_steps = size, premises, claim, max_steps
        self._within: dict[int, list[Masks]] = {}

    def budget(self) -> Budget:
        return Budget(self.max_steps)

    def within(self, nodes: int) -> list[Masks]:
        """What the premises say of these variables, where all others are constant."""
        if nodes not in self._within:
            cut = {(x & nodes, y & nodes, given & nodes) for x, y, given in self.premises}
            self._within[nodes] = sorted({(min(x, y), max(x, y), z) for x, y, z in cut if x and y})
        return self._within[nodes]
