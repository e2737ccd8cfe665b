"""Does precedence hold? Hard scenes, a proof that each can be solved, and a judge that sees only positions.

The scenes, the proofs and the judge import nothing from normlang's energy, compose or motion packages.
"""
