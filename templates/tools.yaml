# The tools of the `api` back end, as the Messages API takes them.
- name: read
  description: Read a text file, or list a folder. Paths are relative to the repository root, which is ".".
  input_schema:
    type: object
    properties:
      path: {type: string}
      line: {type: integer, description: "The line to start from, for a file too long to show at once."}
    required: [path]
- name: search
  description: Find the lines that contain a text, ignoring case. The text is not a pattern.
  input_schema:
    type: object
    properties:
      text: {type: string}
      path: {type: string, description: "A file or folder to search, instead of the whole repository."}
    required: [text]
- name: edit
  description: Replace `old`, which must occur exactly once in the file, with `new`. Only targets can be edited.
  input_schema:
    type: object
    properties:
      path: {type: string}
      old: {type: string}
      new: {type: string}
    required: [path, old, new]
- name: write
  description: Create a file or replace all of it. Only targets, and files in target folders, can be written.
  input_schema:
    type: object
    properties:
      path: {type: string}
      content: {type: string}
    required: [path, content]
