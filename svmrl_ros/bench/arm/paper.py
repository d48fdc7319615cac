"""The figures that Shah and Gopal (2012) print, each for link 1 and link 2."""

from typing import NamedTuple


class Row(NamedTuple):
    """MSE in rad², the largest error in rad and the largest torque in Nm."""

    mse: tuple[float, float]
    max_error: tuple[float, float]
    max_torque: tuple[float, float]


TABLE_1 = {
    "KRLS-SVM": Row((0.0080, 0.0065), (0.1322, 0.0843), (104.65, 44.90)),
    "LS-SVM": Row((0.0110, 0.0071), (0.1848, 0.1042), (133.28, 54.75)),
}
TABLE_2 = {
    "KRLS-SVM": Row((0.0220, 0.0122), (0.3984, 0.9075), (265.60, 400.00)),
    "LS-SVM": Row((0.0254, 0.0121), (0.3793, 0.9077), (281.87, 402.01)),
}
TABLE_3 = {
    "KRLS-SVM": Row((0.0125, 0.0066), (0.3805, 0.9075), (265.59, 400.00)),
    "LS-SVM": Row((0.0128, 0.0064), (0.3793, 0.9080), (285.05, 397.99)),
}
TRAINING_SECONDS = {"KRLS-SVM": 14.908, "LS-SVM": 32.607}
