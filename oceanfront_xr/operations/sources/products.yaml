description: Daily sea surface temperature. Each entry takes start, end and box.
sources:
  cci:
    description: ESA SST CCI L4 v3, 0.05 degree, 1980 to June 2024. CC BY 4.0.
    driver: oceanfront_xr.operations.DailySource
    args:
      server: https://dap.ceda.ac.uk/thredds/dodsC
      protocol: opendap
      url:
        1980-01-01: "neodc/eocis/data/global_and_regional/sea_surface_temperature/CDR_v3/Analysis/L4/v3.0.1/{day:%Y/%m/%d/%Y%m%d}120000-ESACCI-L4_GHRSST-SSTdepth-OSTIA-GLOB_CDR3.0-v02.0-fv01.0.nc"
        2022-01-01: "neodc/eocis/data/global_and_regional/sea_surface_temperature/CDR_v3/Analysis/L4/v3.0.1/{day:%Y/%m/%d/%Y%m%d}120000-ESACCI-L4_GHRSST-SSTdepth-OSTIA-GLOB_ICDR3.0-v02.0-fv01.0.nc"
      first: 1980-01-01
      last: 2024-06-22
    metadata:
      variable: analysed_sst
      breaks: [2022-01-01]
      alerts: {stale_after: null}

  geopolar:
    description: NOAA Geo-Polar blended, day and night, 0.05 degree, from July 2019.
    driver: oceanfront_xr.operations.DailySource
    args:
      server: https://coastwatch.noaa.gov/erddap
      protocol: erddap
      url: griddap/noaacwBLENDEDsstDNDaily
      variables: [analysed_sst, sea_ice_fraction]
      first: 2019-07-22
      delay: 3

  geopolar_night:
    description: NOAA Geo-Polar blended, night only, 0.05 degree, from 2002. Reprocessed to 2016.
    driver: oceanfront_xr.operations.DailySource
    args:
      server: https://coastwatch.noaa.gov/erddap
      protocol: erddap
      url: griddap/noaacwBLENDEDsstDaily
      variables: [analysed_sst]
      first: 2002-09-01
      delay: 3
    metadata:
      breaks: [2017-01-01]

  coraltemp:
    description: NOAA CoralTemp, 0.05 degree, from 1985. Until 2002 it is for academic use only.
    driver: oceanfront_xr.operations.DailySource
    args:
      server: https://coastwatch.noaa.gov/erddap
      protocol: erddap
      url: griddap/noaacrwsstDaily
      variables: [analysed_sst, sea_ice_fraction]
      first: 1985-01-01
      delay: 3
    metadata:
      breaks: [2002-11-01, 2016-10-01]

  mur:
    description: JPL MUR v4.1, 0.01 degree, from June 2002. The newest days are replaced after 4.
    driver: oceanfront_xr.operations.DailySource
    args:
      server: https://coastwatch.pfeg.noaa.gov/erddap
      protocol: erddap
      url: griddap/jplMURSST41
      variables: [analysed_sst, mask, sea_ice_fraction]
      resolution: 0.01
      first: 2002-06-01
      revisit: 7

  oisst:
    description: NOAA OISST v2.1, 0.25 degree, from September 1981. Final after two weeks.
    driver: oceanfront_xr.operations.DailySource
    args:
      server: https://www.ncei.noaa.gov/data/sea-surface-temperature-optimum-interpolation
      url: "v2.1/access/avhrr/{day:%Y%m}/oisst-avhrr-v02r01.{day:%Y%m%d}.nc"
      preliminary_url: "v2.1/access/avhrr/{day:%Y%m}/oisst-avhrr-v02r01.{day:%Y%m%d}_preliminary.nc"
      resolution: 0.25
      first: 1981-09-01
    metadata:
      variable: sst
      breaks: [2016-01-01]
