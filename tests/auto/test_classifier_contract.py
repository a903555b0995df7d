import semikernel as sk
from contracts import ClassifierContract


class TestSemiKernelClassifier(ClassifierContract):
    tolerance = 1e-4  # views are float32

    def make(self):
        return sk.SemiKernelClassifier()
