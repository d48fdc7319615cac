"""The results that An, Ding, Shi and Li (2018) print, by algorithm and chain size."""

SIZES = tuple(range(7, 30, 2))
SMALL_SIZES = (7, 11, 15)

Printed = dict[str, dict[int, float]]


def _by_size(sizes: tuple[int, ...], **columns: tuple[float, ...]) -> Printed:
    return {algo: dict(zip(sizes, column, strict=True)) for algo, column in columns.items()}


TABLE_1 = _by_size(
    SMALL_SIZES,
    q=(5, 4, 6),
    sarsa=(5, 5, 8),
    sarsa_lambda=(3, 4, 12),
    a2c=(3, 6, 6),
    svm_a2c=(3, 3, 3),
    dqn=(7, 8, 16),
    a3c=(4, 4, 10),
)
TABLE_2 = _by_size(
    SMALL_SIZES,
    q=(3.4, 5.2, 8.4),
    sarsa=(3.2, 5.6, 7.8),
    sarsa_lambda=(3.4, 5.6, 8),
    a2c=(3.8, 5.6, 8.6),
    svm_a2c=(3.6, 5.2, 7.6),
    dqn=(14.4, 30.1, 58.2),
    a3c=(22, 51.4, 104.9),
)
TABLE_3 = _by_size(
    SIZES,
    q=(4, 4, 4, 7, 6, 9, 10, 9, 11, 10, 23, 15),
    sarsa=(4, 4, 5, 5, 8, 8, 10, 12, 9, 12, 15, 14),
    sarsa_lambda=(3, 3, 4, 4, 12, 3, 9, 3, 7, 26, 5, 4),
    a2c=(4, 5, 6, 7, 6, 9, 9, 11, 9, 12, 14, 14),
    svm_a2c=(3, 4, 3, 4, 3, 3, 3, 3, 3, 4, 5, 4),
)
TABLE_4 = _by_size(
    SIZES,
    q=(3.4, 4, 5.2, 6.2, 8.4, 8.8, 10.4, 10.8, 11.6, 13.8, 14.8, 15.4),
    sarsa=(3.2, 4.2, 5.6, 6.2, 7.8, 8.6, 10.4, 11.4, 12.2, 12.6, 14.2, 15.2),
    sarsa_lambda=(3.4, 4.2, 5.6, 6.6, 8, 8.6, 9.8, 11.4, 12.6, 14, 14.6, 15.4),
    a2c=(3.8, 4.2, 5.6, 6.6, 8.6, 9.6, 10.4, 11.6, 12.2, 13.4, 14.2, 15.2),
    svm_a2c=(3.6, 4.2, 5.2, 6.4, 7.6, 8.2, 9.6, 10.6, 11.6, 12.8, 14, 15),
)
