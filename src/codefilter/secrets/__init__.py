"""The rules that find credentials in text of any language. `codefilter.secrets.masking` masks what they find.

Each rule starts from a literal, which is found many times faster than any pattern, and then reads a bounded stretch
of text, or text that no later hit reads again. So ordinary code costs little, and hostile text takes linear time.
"""
