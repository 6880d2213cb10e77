"""Write IR as text, and read it back exactly.

`writer` turns a snapshot into an `IRText` (see `model`), and `loader` turns that back into IR.
`readable` and `opaque` serve people and outside tools. The other modules help the writer.
"""
