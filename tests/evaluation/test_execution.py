"""The edits of compiled functions, with the real compilers."""

import shutil
import subprocess

import pytest

from codefilter.evaluation.execution import broken_edit, edit_for
from codefilter.evaluation.metrics import repoeval, stop_for
from codefilter.tasks.task import Task

# A target lies between « and ». Each program runs the function that its argument numbers, and no other.
JAVA = """
class Base { Base(String name) {} }
class Main extends Base {
    final int size;
    Main() {
«        super(")");
        size = 1;»
    }
    static int twice(int x) «{ return 2 * x; }»
    static void show(int x) {
«        if (x > 0) { System.out.println("}"); }
    }»
    public static void main(String[] given) {
        switch (given[0]) { case "0": new Main(); break; case "1": twice(1); break; case "2": show(1); }
    }
}
"""
CPP = """
constexpr int twice(int x) noexcept {
«    return 2 * x;»
}
static int helper() { return 1; }
auto deduced(int x) «{ return x + helper(); }»
struct Box {
    int size;
    explicit Box(int x) : size{x} {
«        size += '}';
    }»
};
int main(int count, char** given) {
    switch (given[1][0]) { case '0': twice(count); break; case '1': deduced(count); break; case '2': Box{count}; }
}
"""
C = """
static int twice(int x) {
«    int y = 2 * x;
    return y;»
}
static int one(void) «{ return 1; }»
static void grow(int *size) {
«    *size += '}';
}»
int main(int count, char **given) {
    switch (given[1][0]) { case '0': twice(count); break; case '1': one(); break; case '2': grow(&count); }
}
"""
TYPESCRIPT = """
class Box extends Array {
  constructor() {
«    super()
    this.push(`}`)»
  }
}
const twice = (x = 1) => «{ return 2 * x; }»;
async function later() {
«  [1, 2].forEach(twice);
}»
[() => new Box(), twice, later, () => 0][Number(process.argv[2])]();
"""
PROGRAMS = {
    "Main.java": (JAVA, "javac -J-XX:TieredStopAtLevel=1 -Xlint:all -Werror Main.java", "java Main"),
    "main.cpp": (CPP, "g++ -std=c++17 -Wall -Wextra -Werror -fno-exceptions main.cpp", "./a.out"),
    "main.c": (C, "gcc -std=c11 -Wall -Wextra -Werror main.c", "./a.out"),
    "main.ts": (TYPESCRIPT, "node --check main.js", "node main.js"),  # It has no types to strip.
}


def task_of(path, number):
    parts = PROGRAMS[path][0].replace("»", "«").split("«")
    index = 2 * number + 1
    prefix, suffix = "".join(parts[:index]), "".join(parts[index + 1 :])
    return Task("t", "r", "test", "function", path, prefix, parts[index], suffix)


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("path", [pytest.param("Main.java", marks=pytest.mark.slow), "main.cpp", "main.c", "main.ts"])
def test_a_broken_body_compiles_and_fails_only_where_it_is_run(tmp_path, path, number):
    build, run = (command.split() for command in PROGRAMS[path][1:])
    if not shutil.which(build[0]):
        pytest.skip(f"{build[0]} is not installed")
    (tmp_path / build[-1]).write_text("".join(broken_edit(task_of(path, number))[1:]))
    subprocess.run(build, cwd=tmp_path, check=True)
    ran = [subprocess.run([*run, str(which)], cwd=tmp_path, capture_output=True) for which in (number, 3)]
    assert [result.returncode == 0 for result in ran] == [False, True]


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("path", PROGRAMS)
@pytest.mark.parametrize("rest", ["", "\n}\nint next() {\n  return g("])
def test_the_true_body_gives_the_file_back_however_it_runs_on(path, number, rest):
    task = task_of(path, number)
    assert edit_for(task, task.target + rest).completion == task.target


def test_a_function_longer_than_the_true_one_is_written_to_its_end():
    enough, body = stop_for(task_of("main.cpp", 0), repoeval, True), "  int y = x;\n  y += x;\n  return y;\n"
    assert (enough(body), enough(body + "}\n")) == (False, True)
