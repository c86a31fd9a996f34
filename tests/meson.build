criterion = dependency('criterion')

# A folder adds its Criterion suite here: name: {'sources': files, 'dependencies': list}
suites = {}

subdir('base')
subdir('snapshot')
subdir('devices')
subdir('spec')
subdir('vmm')
subdir('arm64')
subdir('broker')
subdir('qmodel')
subdir('net')
subdir('gateway')
subdir('guest')
subdir('audit')
subdir('supervisor')
subdir('e2e/clock')
subdir('e2e/life')
subdir('e2e/soak')
subdir('fuzz')
# These have a guest and a fake KVM that are x86-64's.
if not is_arm64
  subdir('rogue')
  subdir('hosts')
  subdir('threads')
endif

# Criterion finds its tests in a section that nothing refers to.
foreach name, suite : suites
  test(name, executable('unit-' + name, suite['sources'],
    dependencies: [criterion, suite['dependencies']],
    link_args: '-Wl,--no-gc-sections'), timeout: 300)
endforeach
