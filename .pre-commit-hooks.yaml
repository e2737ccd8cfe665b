- id: normlang-lint
  name: normlang lint
  description: Find mistakes in rule files
  entry: normlang lint
  language: python
  files: \.norm$
  require_serial: true  # a file that another uses is judged there, so one run must see both
- id: normlang-fmt
  name: normlang fmt
  description: Format rule files
  entry: normlang fmt
  language: python
  files: \.norm$
