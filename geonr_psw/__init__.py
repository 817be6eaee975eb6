"""GeoNR-PSW: outdoor localization from the rays of one 5G link."""
