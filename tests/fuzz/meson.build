# Every build compiles the targets, so that a change which breaks one shows at once. They are linked
# only on request: with libFuzzer's main if the build has its instrumentation, and else with replay.c.
libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')

# The functions that helper.c replaces.
helper = ['tree_start_helper', 'child_adopt', 'child_pid', 'child_kill', 'child_release']

# name: [dependencies, the functions that the target replaces]
targets = {
  'virtqueue': [devices, []],
  'transport': [devices, []],
  'blk': [devices, []],
  'net': [devices, []],
  'rng': [devices, []],
  'balloon': [devices, []],
  'serial': [devices, []],
  'vsock': [devices, []],
  'state': [devices, []],
  'snapshot': [snapshot, []],
  'disk': [snapshot, []],
  'import': [snapshot, []],
  'arm64_board': [arm64_portable, []],
  'arm64_loader': [arm64_portable, []],
  'guest': [supervisor, ['session_fail', 'modules_run', 'idle_note_activity', 'idle_interrupt']],
  'page': [supervisor, ['session_connect', 'session_log', 'network_counters']],
  'vmm': [supervisor, helper + ['channel_send', 'session_accept', 'session_fail', 'integrity_require',
                             'tenancy_admit_memory', 'tenancy_explain_end',
                             'session_record_denial']],
  'answerer': [supervisor, helper + ['session_log', 'session_connect']],
  'gateway': [supervisor, helper + ['gateway_key_load', 'events_from_gateway', 'network_proceed',
                                 'network_fail']],
  'lease': [supervisor, ['fsync', 'process_spawn', 'message_send', 'message_receive']],
  'encrypted': [encryption, ['EVP_CipherUpdate', 'EVP_CipherFinal_ex']],
  'listing': [s3, ['s3_perform']],
  'refusal': [s3, ['s3_send', 'poll']],
  'assets': [supervisor, []],
  'reports': [supervisor, ['session_log', 'events_emit']],
  'browser': [page, ['fork', 'kill', 'process_spawn', 'rename', 'upload_store', 'world_install',
                     'fd_write_all', 'devtools_poll', 'buffer_read', 'clock_monotonic_ns',
                     'message_send']],
  'archive': [base, ['mkdirat', 'renameat', 'fchmod']],
  'rpc': [supervisor, []],
  'cdp': [cdp, ['poll']],
  'watch': [watch, []],
  'privacy': [page, []],
  'audit': [audit, []],
  'reply': [broker, []],
  'builtin': [builtin, []],
  'endpoint': [endpoint, ['http_new', 'http_post', 'http_cancel', 'channel_send_data']],
  'secret': [spec, []],
  'spec': [spec, ['file_read']],
  'vocabulary': [spec, []],
  'frames': [net, []],
  'login': [[supervisor, gateway], []],
  'hello': [gateway, []],
  'scrubber': [gateway, []],
  'override': [gateway, []],
  'exchange': [gateway, ['dial', 'socket', 'streams_move', 'supervisor_record', 'gateway_save']],
}
if not is_arm64
  targets += {'board': [kvm, []], 'loader': [kvm, []]}
endif

support = static_library('fuzz-support', 'forgery.c', 'fuzz.c', 'helper.c', 'json_mutator.c',
  'machine.c', 'replay.c', dependencies: [devices, spec])
hold_json = ['assets', 'endpoint', 'lease', 'page', 'reply', 'rpc', 'secret', 'spec']

foreach name, target : targets
  own = static_library('fuzz-' + name, 'targets' / name + '.c', dependencies: target[0])
  flags = libfuzzer ? ['-fsanitize=fuzzer'] : []
  foreach function : ['log_line'] + target[1]
    flags += '-Wl,--wrap=' + function
  endforeach
  common = libfuzzer and name in hold_json ? ['fuzz.c', 'json_mutator.c'] : ['fuzz.c']
  executable(name,
    objects: [own.extract_all_objects(recursive: false), support.extract_objects(common)],
    link_with: support, dependencies: target[0], link_args: flags, build_by_default: false)
endforeach
