# The commands in the manual's `console` blocks print what is shown there.
for document in README.md docs/{extracting,packaging,repairing}.md; do
    follow_manual $document console
done
