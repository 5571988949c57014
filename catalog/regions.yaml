# Copy this file, edit an entry, and run it:
#   oceanfront run regions.yaml gulf_stream --store gulf_stream.zarr
# docs/catalogs.md lists every setting. Boxes are [west, south, east, north].
sources:
  zhejiang_fujian:
    description: The 3D U-Net paper's study of the Zhejiang-Fujian coastal front, 2002-2021.
    driver: oceanfront_xr.operations.DailySource
    args:
      product: cci
    metadata:
      start: 2002-01-01
      end: 2021-12-31
      # The paper's box is 118-126 E, 24-32 N, where other fronts are a third of the front cells.
      # This network tells them apart, and needs its whole region.
      method: china-seas
      box: [118, 23, 131, 40]
      margin: 0.25
      regions:
        zhejiang_fujian: zhejiang_fujian
        paper_box: [118, 24, 126, 32]
      weighted: false
      transects:
        off_wenzhou: [[121.2, 27.7], [122.8, 26.7]]

  china_seas:
    description: The named fronts of the Bohai, Yellow and East China seas, day by day.
    driver: oceanfront_xr.operations.DailySource
    args:
      product: geopolar
    metadata:
      start: 2019-07-22
      method: china-seas
      box: [118, 23, 131, 40]
      margin: 0.25
      regions: [all, zhejiang_fujian, kuroshio]
      transects:
        off_wenzhou: [[121.2, 27.7], [122.8, 26.7]]
        kuroshio: [[125, 29], [127.2, 27.2]]

  gulf_of_mexico:
    description: The Loop Current and the shelves of the Gulf of Mexico, day by day.
    driver: oceanfront_xr.operations.DailySource
    args:
      product: geopolar
    metadata:
      start: 2019-07-22
      box: [-98.2, 17.8, -80, 31]
      regions:
        loop_current: [-90, 22, -83.5, 28]
        northern_shelf: [-97.5, 27.5, -84, 30.5]
        campeche_bank: [-93, 19.5, -86.5, 23.5]
      transects:
        loop_current_reach: [[-86, 23], [-87.5, 28.5]]

  gulf_stream:
    description: The Gulf Stream from Florida to 60 W, day by day.
    driver: oceanfront_xr.operations.DailySource
    args:
      product: geopolar
    metadata:
      start: 2019-07-22
      box: [-82, 26, -60, 43]
      regions:
        south_atlantic_bight: [-81.5, 28, -76, 34.5]
        cape_hatteras: [-76, 34, -73, 37.5]
        extension: [-73, 35, -60, 41]
      transects:
        off_charleston: [[-79.3, 32.5], [-77, 30.8]]
        north_wall_70w: [[-70, 35.5], [-70, 39.5]]
      places:
        Oregon Inlet: 35 47 N 75 32 W
        Charleston: 32 45 N 79 51 W
      alerts:
        stale_after: 5
        unusual_intensity: 0.002
        large_run: 0.002
        appeared_or_vanished: 3
        weekly_change: 0.3
