"""Checked rules as short text, for comparing with what a test expects."""

from normlang.analysis.load import parse


def shape(node):
    if node.op == "const":
        return f"{node.value:.6g}"
    if node.op == "field":
        return f"{shape(node.args[0])}.{node.value}"
    values = node.value if isinstance(node.value, tuple) else (node.value,) * (node.value is not None)
    detail = f"[{','.join(f'{v:g}' if isinstance(v, float) else str(v) for v in values)}]" * bool(values)
    return node.op + detail + f"({', '.join(map(shape, node.args))})" * bool(node.args)


def meaning(text, **options):
    return summary(parse(text, **options))


def summary(rules):
    return [(rule.level, rule.name, rule.weight, rule.within, shape(rule.body)) for rule in rules.rules]
