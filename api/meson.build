embed_bytes = find_program('embed.sh')
api_generated = []
subdir('proto')

program_deps += [
  dependency('gnutls'),
  dependency('libmicrohttpd'),
  dependency('libnghttp2'),
  dependency('libprotobuf-c'),
  dependency('libuv'),
  dependency('zlib'),
  declare_dependency(sources: api_generated, include_directories: api_includes),
]

program_sources += files(
  'core/buffer.c',
  'core/call.c',
  'core/call_memory.c',
  'core/dtypes.c',
  'core/inference.c',
  'core/inflate.c',
  'core/message.c',
  'core/outcome.c',
  'core/tokens.c',
  'core/utf8.c',
  'core/versions.c',
  'http/exchange.c',
  'http/headers.c',
  'http/http.c',
  'http/pages.c',
  'http/router.c',
  'http/routes.c',
  'json/decimal.c',
  'json/message.c',
  'json/powers.c',
  'json/reader.c',
  'json/tensor_reader.c',
  'json/writer.c',
  'log.c',
  'net/listener.c',
  'net/peers.c',
  'net/tls.c',
  'server.c',
  'tfs/metadata.c',
  'tfs/model_service.c',
  'tfs/rest.c',
  'tfs/rest_predict.c',
)
