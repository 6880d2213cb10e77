"""All that depends on xDSL's release or on its private names. No other package may use those.

`parsers` extends xDSL's parser, and `patches` changes xDSL's classes. `relied_on` lists the private
names, and says whether the installed release has them.
"""
