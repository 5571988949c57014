# For files that you download yourself. Put them in sst/ beside this file, and run:
#   oceanfront run local.yaml local --store fronts.zarr
# docs/catalogs.md lists every setting.
sources:
  local:
    description: A folder of NetCDF files, each with one or more days.
    driver: netcdf
    args:
      urlpath: "{{ CATALOG_DIR }}/sst/*.nc"
    metadata:
      method: default
      # box: [-77, 31, -69, 38]           # west, south, east, north; by default the whole map
      # regions:
      #   cape_hatteras: [-76, 34, -73, 37.5]
      #   shelf: shelf.geojson
      # transects:
      #   north_wall_70w: [[-70, 35.5], [-70, 38]]
      # breaks: [2016-01-01]              # where the product changed its sensors
      # places:                           # for `oceanfront bulletin`
      #   Oregon Inlet: 35 47 N 75 32 W
      # alerts: {stale_after: 5, front_within: 20 nm}   # docs/alerts.md
