from contracts import ClassifierContract

import semikernel as sk


class TestSemiKernelClassifier(ClassifierContract):
    tolerance = 1e-4  # views are float32

    def make(self):
        return sk.SemiKernelClassifier()
