"""What is kept of a CI job's log."""

from hydra_gateway.tools.forges.job_logs import excerpt


def test_the_failed_step_is_kept_with_an_error_far_from_its_end():
    lines = [
        "##[group]Run pip install .",
        "ERROR: a mirror is down, trying another",
        "##[group]Run \x1b[36;1mgo test ./...\x1b[0m",
        "##[endgroup]",
        *(f"ok  pkg/{n}" for n in range(2000)),
        "10%\r50%\r--- FAIL: TestCoupon (0.00s)",
        "    coupon_test.go:12: got 3, want 2",
        *(f"ok  pkg/more{n}" for n in range(2000)),
        "##[error]Process completed with exit code 1.",
        "Post job cleanup.",
    ]

    kept = excerpt("".join(f"2026-03-04T05:06:07.1234567Z {each}\r\n" for each in lines))

    assert kept.startswith("Run go test ./...\n[…]\n")
    assert "\n--- FAIL: TestCoupon (0.00s)\n    coupon_test.go:12: got 3, want 2\n" in kept
    assert kept.endswith("exit code 1.") and "mirror" not in kept and len(kept) < 11_000


def test_a_step_that_may_fail_does_not_hide_the_one_that_may_not():
    failed = "##[error]Process completed with exit code 1."
    steps = [f"##[group]Run lint\n{failed}", "##[group]Run build", f"##[group]Run test\n{failed}"]
    assert excerpt("\n".join(steps)) == f"Run lint\n{failed}\nRun test\n{failed}"


def test_giteas_runner_marks_its_steps_in_another_way():
    log = "⭐ Run Main checkout\n⭐ Run Main make\nboom\n  ❌  Failure - Main make\n🏁  Job failed"
    assert excerpt(log) == "⭐ Run Main make\nboom\n  ❌  Failure - Main make"


def test_a_log_with_no_markers_keeps_its_end_and_an_empty_one_is_empty():
    assert excerpt("x" * 10**6 + "\nKilled\n").endswith("x\nKilled")
    assert excerpt("") == ""
