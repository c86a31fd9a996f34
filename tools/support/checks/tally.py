"""What a stage reports."""

from dataclasses import dataclass, field


@dataclass
class Tally:
    passed: int = 0
    failures: list[str] = field(default_factory=list)

    def fail(self, name: str, output: str = "") -> None:
        self.failures.append(name)
        if output:
            print(f"---- {name}\n{output.rstrip()}", flush=True)

    def add(self, other: "Tally") -> None:
        self.passed += other.passed
        self.failures += other.failures

    def __str__(self) -> str:
        return f"{self.passed} passed, {len(self.failures)} failed"
