"""Token mixers: attention, Spin, Straw Spin and AggExc, behind one interface."""
