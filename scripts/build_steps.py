"""The step of building a wheel that adds the built-in policies. pyproject.toml hands it to setuptools.

They are kept in policies/, which is no package, so setuptools' own `package-data` cannot reach them. MANIFEST.in puts
them into a source distribution, and agent_zoo/core/policies/builtin.py finds them.
"""

from pathlib import Path

from setuptools.command.build_py import build_py

POLICY_FILES = ("adept.pt", "games/generalist.pt")


class BuildWithPolicies(build_py):
    """Setuptools' step that copies the packages, followed by copying the built-in policies into one of them."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:  # An editable install reads them in the checkout.
            return
        for name in POLICY_FILES:
            copy = Path(self.build_lib, "agent_zoo/core/policies/trained", name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            self.copy_file(str(Path("policies", name)), str(copy))
