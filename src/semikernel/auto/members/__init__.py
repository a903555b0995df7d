"""The members of the mix: models that answer for themselves, on fitted and new rows alike."""

from semikernel.auto.members.base import Member
from semikernel.auto.members.standard import given_member, standard_members

__all__ = ["Member", "given_member", "standard_members"]
