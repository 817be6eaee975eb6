method: direct_path.DirectPath
