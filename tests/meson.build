criterion = dependency('criterion')

# A folder adds its Criterion suite here: name: {'sources': files, 'dependencies': list}
suites = {}

subdir('base')
subdir('snapshot')
subdir('devices')
subdir('protocol')
subdir('kvm')
subdir('broker')
subdir('qmodel')
subdir('gateway')
subdir('guest')
subdir('session')

foreach name, suite : suites
  test(name, executable('unit-' + name, suite['sources'],
    dependencies: [criterion, suite['dependencies']]), timeout: 300)
endforeach
