"""The members of the stack: models that learn the labels, each in its own way.

To add one, subclass `Member` and list it in `standard.standard_members`.
"""

from semikernel.auto.members.base import Member
from semikernel.auto.members.standard import given_member, standard_members

__all__ = ["Member", "given_member", "standard_members"]
