# A content profile. Every key is optional; `trueloop content rules` lists what is built in.
version: 1

# required: [waiting_period]            # fields that every page must state
# banned: [guaranteed returns]
# glossary:                             # the right term: wrong ones
#   cooling-off period: [regret period]
# aliases:                              # what the source says: other ways to say it
#   TX: [Texas]
# fields:
#   sum_insured: {names: [annual limit], unit: USD}
#   internal_id: {ignore: true}
# rules:
#   - {name: no-disclaimer, pattern: "annual return", needs: "not guaranteed", message: A return needs its disclaimer.}
# filters:
#   - {name: our-hotline, why: It is on every page., kind: wrong-contact, text: "555-0100"}
# off: [unsupported-name]
# local_model: true                     # judge meaning too, with a small model on this machine
# judge:                                # nothing is sent to a model without this
#   model: anthropic:claude-sonnet-4-5
#   second_opinion: true
