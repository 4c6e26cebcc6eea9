# The chart on the dev cluster. The tests make users in this group.
userGroups: [people]
