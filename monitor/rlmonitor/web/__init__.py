"""The pages: their list, their shell, and the files that the browser runs. docs/pages.md says how to add one."""
