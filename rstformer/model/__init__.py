"""RSTformer as a transformers model. Needs only torch and transformers.

Shapes are written with these letters:
B documents, T source tokens of one document, N source tokens of a batch without its padding,
L target tokens, D model size, H heads, K head size, G global tokens,
C relation classes, E EDUs, R the farthest EDU that a window reaches.
"""
