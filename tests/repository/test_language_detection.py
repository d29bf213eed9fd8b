import pytest

from codefilter.repository.language_detection import could_be, detect_language

SAMPLES = {
    "python": "def total(cart):\n    for item in cart:\n        yield ",
    "go": "\tsum := 0\n\tfor _, item := range cart {\n\t\tsum += ",
    "rust": "pub fn total(cart: &Cart) -> u32 {\n    let mut sum = ",
    "typescript": "export function total(cart) {\n  const sum = ",
    "java": "    public int total(Cart cart) {\n        return ",
    "csharp": "    public int Total(Cart cart)\n    {\n        foreach (var item in ",
    "cpp": "int total(const std::vector<int>& cart) {\n  return ",
    "ruby": "def total\n  cart.each do |item|\n",
    None: "total = price * count\n",
}


@pytest.mark.parametrize(("name", "text"), SAMPLES.items())
def test_a_few_lines_tell_the_language_or_nothing(name, text):
    assert detect_language(text, "") == detect_language("", text) == name


@pytest.mark.parametrize(
    ("text", "could_be_python"),
    [
        ("total = price * count\n", True),
        ("# A comment.\nprint(total)\n", True),
        ("tot", True),
        ("cart.Add(customer)\nif basket.Empty() {\n", False),
        ("SELECT cart, customer\nFROM total WHERE ", False),
        ("cart:\n  customer: basket\n  total: ", False),
        ("# Carts\n\nA cart holds a basket.\n", False),
    ],
)
def test_text_without_a_language_could_be_python_only_if_it_has_its_statements(text, could_be_python):
    assert detect_language(text, "") is None
    assert could_be("python", text, "") == could_be_python
