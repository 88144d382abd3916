"""In a build folder the package is not installed, so no entry point loads its plugin."""

import pytest


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    if not pluginmanager.has_plugin("tilebed"):
        pluginmanager.import_plugin("tilebed.testing.plugin")
