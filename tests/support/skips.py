"""A pytest plugin: with FAIL_ON_SKIP set, a skip is a failure, unless the test is marked `gpu`."""

import os

import pytest


def fail_if_skipped(report):
    if os.environ.get("FAIL_ON_SKIP") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]}. With FAIL_ON_SKIP, only a test that needs a GPU may skip."
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("gpu") else fail_if_skipped(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
