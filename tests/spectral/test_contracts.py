from contracts.classifiers import ClassifierContract
from contracts.clusterers import ClustererContract

from semikernel import KSC, MSSKSC, MSSKSCClustering


class TestMSSKSC(ClassifierContract):
    needs_degrees = True

    def make(self):
        return MSSKSC(rank=100)


class TestKSC(ClustererContract):
    needs_degrees = True

    def make(self):
        return KSC(3, rank=100)


class TestMSSKSCClustering(ClustererContract):
    needs_degrees = True
    inapplicable_checks = {"check_clustering": "it fits without labels"}

    def make(self):
        return MSSKSCClustering(3, rank=100)
