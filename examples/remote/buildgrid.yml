# A cache in memory, on loopback: bgd server start buildgrid.yml
server:
  - !channel
    address: "127.0.0.1:50051"
    insecure-mode: true

authorization:
  method: none

monitoring:
  enabled: false

storages:
  - !lru-storage &storage
    size: 1024M

caches:
  - !lru-action-cache &cache
    storage: *storage
    max-cached-refs: 100000
    allow-updates: true

instances:
  - name: ""
    services:
      - !action-cache
        cache: *cache
      - !cas
        storage: *storage
      - !bytestream
        storage: *storage

# A daemon has up to 256 look-ups in flight, and as many uploads.
thread-pool-size: 30
maximum-concurrent-rpcs: 1024
