"""What a ternedge file holds: packing, operator contracts, metadata and limits."""
