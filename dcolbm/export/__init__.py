"""The files of a result, and its blocks in the forms that other tools take."""
