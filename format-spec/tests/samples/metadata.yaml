# The yaml2obj code of LLVM 23.1.3 wrote metadata.offload from this file, and
# metadata-thinned.offload from it without the member for gfx90a.
--- !Offload
Members:
  - Flags: 1
    Content: ""
    String:
      - { Key: producer, Value: "a\0b" }
  - ImageKind: IMG_Object
    OffloadKind: OFK_OpenMP
    Content: "6669727374"
    String:
      - { Key: triple, Value: amdgcn-amd-amdhsa }
      - { Key: arch, Value: gfx90a }
  - Flags: 1
    Content: ""
    String:
      - { Key: note, Value: between }
      - { Key: empty, Value: "" }
  - ImageKind: IMG_Object
    OffloadKind: OFK_OpenMP
    Content: "7365636f6e64"
    String:
      - { Key: triple, Value: amdgcn-amd-amdhsa }
      - { Key: arch, Value: gfx1100 }
      - { Key: properties, Value: "\x01\0\x02" }
