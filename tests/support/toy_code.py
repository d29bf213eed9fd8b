"""Toy repositories. Each reuses a few idioms across its files, so some chunks hold a target and most do not."""

import random

WORDS = [first + vowel + last for first in "bdgkmptz" for vowel in "aiou" for last in "nx"]


def statement(rng):
    return "    {}.{}.{}.{}({})".format(*rng.sample(WORDS, 5))


def idiom(rng):
    return [statement(rng) for _ in range(4)]


def toy_file(rng, idioms, defined):
    lines = []
    for name in defined:
        lines += [f"def {name}({rng.choice(WORDS)}):", statement(rng), *rng.choice(idioms), ""]
    return "\n".join(lines)


def toy_repository(seed, files=8, functions=4):
    rng = random.Random(f"repository {seed}")
    idioms = [idiom(rng) for _ in range(3 * functions)]
    return {f"m{number}.py": toy_file(rng, idioms, rng.sample(WORDS, functions)) for number in range(files)}


def write_repository(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return folder
