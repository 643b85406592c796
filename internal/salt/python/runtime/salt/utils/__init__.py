"""Helpers, with the names that some had before Salt gave them modules of their own."""

from salt.utils.data import is_true, traverse_dict_and_list
from salt.utils.files import fopen
from salt.utils.path import which, which_bin
from salt.utils.platform import is_darwin, is_linux, is_windows

__all__ = ["fopen", "is_darwin", "is_linux", "is_true", "is_windows", "traverse_dict_and_list", "which", "which_bin"]
