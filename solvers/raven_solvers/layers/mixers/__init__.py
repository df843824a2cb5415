"""Holds the token mixers behind one interface: attention, Spin, Straw Spin and AggExc."""
