"""Triton kernels for sliding-window attention, with an online softmax in base 2. fused.py launches them.

Queries, keys and values are contiguous [T, H, K]. A program takes one head and one block of tokens.
"""

import triton
import triton.language as tl

HIDDEN = tl.constexpr(-1e30)  # not -inf: a row with no visible key must stay finite
LOG2_E = tl.constexpr(1.4426950408889634)
GLOBALS = tl.constexpr(16)  # global keys at a time; the least that a matrix product takes
ALIGNMENT = tl.constexpr(16)  # `row_starts` counts in these, which tells the compiler that it may load vectors
PLAIN, SCALED, REPLACED = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)  # what the factor does to a score
_kernel = triton.jit(do_not_specialize=["length", "global_count", "class_stride"])  # one compilation for all documents


@triton.jit
def _places(tokens: tl.tensor, H: tl.constexpr, K: tl.constexpr) -> tl.tensor:
    return (tokens[:, None] * H + tl.program_id(1)) * K + tl.arange(0, K)[None, :]


@triton.jit
def _load(array: tl.tensor, tokens: tl.tensor, length: tl.tensor, H: tl.constexpr, K: tl.constexpr) -> tl.tensor:
    return tl.load(array + _places(tokens, H, K), tokens[:, None] < length, 0.0)


@triton.jit
def _store(
    array: tl.tensor, values: tl.tensor, tokens: tl.tensor, length: tl.tensor, H: tl.constexpr, K: tl.constexpr
) -> None:
    tl.store(array + _places(tokens, H, K), values.to(array.dtype.element_ty), tokens[:, None] < length)


@triton.jit
def _dot(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    """float32 goes through three TF32 products, which keep its precision."""
    return tl.dot(left, right.to(left.dtype), input_precision="tf32x3")


@triton.jit
def _band(first: tl.tensor, length: tl.tensor, REACH: tl.constexpr, OWN: tl.constexpr, STEP: tl.constexpr) -> tl.tuple:
    """The tokens within reach of a block."""
    return tl.maximum(first - REACH, 0) // STEP * STEP, tl.minimum(first + OWN + REACH, length)


@triton.jit
def _scores(
    products: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    is_local: tl.tensor,
    factors: tl.tensor,
    row_starts: tl.tensor,
    REACH: tl.constexpr,
    K: tl.constexpr,
    MODE: tl.constexpr,
) -> tl.tuple:
    """S * (offset + LDD), then the masks; and d(score)/dS. `queries` and `keys` broadcast to the tile."""
    scores, slope = products * (K**-0.5 * LOG2_E), 1.0
    if MODE != PLAIN:
        factor = tl.load(factors + tl.load(row_starts + queries) * ALIGNMENT + keys).to(tl.float32)
        if MODE == SCALED:
            scores, slope = scores * factor, factor
        else:
            scores, slope = factor * LOG2_E, 0.0
    visible = (tl.abs(queries - keys) <= REACH) & (tl.load(is_local + keys) != 0)
    return tl.where(visible, scores, HIDDEN), slope


@triton.jit
def _global_scores(
    q: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    positions: tl.tensor,
    first: tl.tensor,
    count: tl.tensor,
    length: tl.tensor,
    H: tl.constexpr,
    K: tl.constexpr,
) -> tl.tuple:
    """Unscaled scores for the next global keys, and those keys and values."""
    index = first + tl.arange(0, GLOBALS)
    tokens = tl.where(index < count, tl.load(positions + index, index < count, 0), length)
    k, v = _load(key, tokens, length, H, K), _load(value, tokens, length, H, K)
    return tl.where(index[None, :] < count, _dot(q, tl.trans(k)) * (K**-0.5 * LOG2_E), HIDDEN), k, v


@triton.jit
def _absorb(scores: tl.tensor, v: tl.tensor, mixed: tl.tensor, peak: tl.tensor, total: tl.tensor) -> tl.tuple:
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    weights, shrink = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
    return mixed * shrink[:, None] + _dot(weights.to(v.dtype), v), new_peak, total * shrink + tl.sum(weights, 1)


@_kernel
def forward(
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    out: tl.tensor,
    log_totals: tl.tensor,
    is_local: tl.tensor,
    global_positions: tl.tensor,
    factors: tl.tensor,
    row_starts: tl.tensor,
    length: tl.tensor,
    global_count: tl.tensor,
    class_stride: tl.tensor,
    C: tl.constexpr,
    H: tl.constexpr,
    K: tl.constexpr,
    REACH: tl.constexpr,
    MODE: tl.constexpr,
    OWN: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    first, head = tl.program_id(0) * OWN, tl.program_id(1)
    queries = first + tl.arange(0, OWN)
    factors += head // (H // C) * class_stride * ALIGNMENT
    q = _load(query, queries, length, H, K)
    mixed, peak, total = tl.zeros([OWN, K], tl.float32), tl.full([OWN], HIDDEN, tl.float32), tl.zeros([OWN], tl.float32)
    for start in tl.range(0, global_count, GLOBALS, num_stages=1):
        wide, _, wide_v = _global_scores(q, key, value, global_positions, start, global_count, length, H, K)
        mixed, peak, total = _absorb(wide, wide_v, mixed, peak, total)
    low, high = _band(first, length, REACH, OWN, STEP)
    for start in range(low, high, STEP):
        keys = tl.multiple_of(start, STEP) + tl.arange(0, STEP)
        k, v = _load(key, keys, length, H, K), _load(value, keys, length, H, K)
        products = _dot(q, tl.trans(k))
        scores = _scores(products, queries[:, None], keys[None, :], is_local, factors, row_starts, REACH, K, MODE)[0]
        mixed, peak, total = _absorb(scores, v, mixed, peak, total)
    _store(out, mixed / total[:, None], queries, length, H, K)
    tl.store(log_totals + head * length + queries, peak + tl.log2(total), queries < length)


@_kernel
def backward_queries(
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    out: tl.tensor,
    log_totals: tl.tensor,
    d_out: tl.tensor,
    expectations: tl.tensor,
    d_query: tl.tensor,
    d_globals: tl.tensor,
    is_local: tl.tensor,
    global_positions: tl.tensor,
    factors: tl.tensor,
    row_starts: tl.tensor,
    length: tl.tensor,
    global_count: tl.tensor,
    class_stride: tl.tensor,
    C: tl.constexpr,
    H: tl.constexpr,
    K: tl.constexpr,
    REACH: tl.constexpr,
    MODE: tl.constexpr,
    OWN: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """Also writes `expectations` for `backward_keys`, and this block's share of the global keys' and values' gradients.

    d_globals: [blocks, 2, G, H, K]. Summing it afterwards is repeatable, which atomic additions are not.
    """
    first, head = tl.program_id(0) * OWN, tl.program_id(1)
    queries = first + tl.arange(0, OWN)
    factors += head // (H // C) * class_stride * ALIGNMENT
    d_globals += tl.program_id(0).to(tl.int64) * 2 * global_count * H * K
    q, d_mixed = _load(query, queries, length, H, K), _load(d_out, queries, length, H, K)
    log_total = tl.load(log_totals + head * length + queries, queries < length, 0.0)[:, None]
    expectation = tl.sum(d_mixed.to(tl.float32) * _load(out, queries, length, H, K), 1)
    tl.store(expectations + head * length + queries, expectation, queries < length)
    d_q = tl.zeros([OWN, K], tl.float32)
    for start in tl.range(0, global_count, GLOBALS, num_stages=1):
        wide, wide_k, wide_v = _global_scores(q, key, value, global_positions, start, global_count, length, H, K)
        shares = tl.exp2(wide - log_total)
        d_wide = (shares * (_dot(d_mixed, tl.trans(wide_v)) - expectation[:, None])).to(q.dtype)
        d_q += _dot(d_wide, wide_k)
        index = start + tl.arange(0, GLOBALS)
        _store(d_globals, _dot(tl.trans(d_wide), q) * K**-0.5, index, global_count, H, K)
        _store(d_globals + global_count * H * K, _dot(tl.trans(shares.to(q.dtype)), d_mixed), index, global_count, H, K)
    low, high = _band(first, length, REACH, OWN, STEP)
    for start in range(low, high, STEP):
        keys = tl.multiple_of(start, STEP) + tl.arange(0, STEP)
        k, v = _load(key, keys, length, H, K), _load(value, keys, length, H, K)
        products = _dot(q, tl.trans(k))
        scores, slope = _scores(
            products, queries[:, None], keys[None, :], is_local, factors, row_starts, REACH, K, MODE
        )
        d_scores = tl.exp2(scores - log_total) * (_dot(d_mixed, tl.trans(v)) - expectation[:, None])
        d_q += _dot((d_scores * slope).to(k.dtype), k)
    _store(d_query, d_q * K**-0.5, queries, length, H, K)


@_kernel
def backward_keys(
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    log_totals: tl.tensor,
    d_out: tl.tensor,
    expectations: tl.tensor,
    d_key: tl.tensor,
    d_value: tl.tensor,
    is_local: tl.tensor,
    global_positions: tl.tensor,
    factors: tl.tensor,
    row_starts: tl.tensor,
    length: tl.tensor,
    global_count: tl.tensor,
    class_stride: tl.tensor,
    C: tl.constexpr,
    H: tl.constexpr,
    K: tl.constexpr,
    REACH: tl.constexpr,
    MODE: tl.constexpr,
    OWN: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """Tiles are [keys, queries] here, so that no product needs a transposed result."""
    first, head = tl.program_id(0) * OWN, tl.program_id(1)
    keys = first + tl.arange(0, OWN)
    factors += head // (H // C) * class_stride * ALIGNMENT
    k, v = _load(key, keys, length, H, K), _load(value, keys, length, H, K)
    d_k, d_v = tl.zeros([OWN, K], tl.float32), tl.zeros([OWN, K], tl.float32)
    low, high = _band(first, length, REACH, OWN, STEP)
    for start in range(low, high, STEP):
        queries = tl.multiple_of(start, STEP) + tl.arange(0, STEP)
        q, d_mixed = _load(query, queries, length, H, K), _load(d_out, queries, length, H, K)
        log_total = tl.load(log_totals + head * length + queries, queries < length, 0.0)[None, :]
        expectation = tl.load(expectations + head * length + queries, queries < length, 0.0)[None, :]
        products = _dot(k, tl.trans(q))
        scores, slope = _scores(
            products, queries[None, :], keys[:, None], is_local, factors, row_starts, REACH, K, MODE
        )
        weights = tl.exp2(scores - log_total)
        d_v += _dot(weights.to(q.dtype), d_mixed)
        d_k += _dot((weights * (_dot(v, tl.trans(d_mixed)) - expectation) * slope).to(q.dtype), q)
    _store(d_key, d_k * K**-0.5, keys, length, H, K)
    _store(d_value, d_v, keys, length, H, K)
