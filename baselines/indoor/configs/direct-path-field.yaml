method: direct_path.DirectPathLooseClocks
impairment: field
