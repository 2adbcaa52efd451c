# Standard cases, with an expected text. Those with no split are dealt into train, validation and test.
- {id: order-1, family: orders, input: "Where is ORD-1040?", expected: "delivered", score: contains}
- {id: order-2, family: orders, input: "where is ord-1077", expected: "being packed", score: contains}
- {id: order-3, family: orders, input: "Any news of order 1114?", expected: "on its way", score: contains}
- {id: order-4, family: orders, input: "Has order #1151 left yet?", expected: "delivered", score: contains}
- {id: order-5, family: orders, input: "Status of Order 1188, please", expected: "being packed", score: contains}
- {id: order-6, family: orders, input: "Where is ORD-1225?", expected: "on its way", score: contains}
- {id: order-7, family: orders, input: "where is ord-1262", expected: "delivered", score: contains}
- {id: order-8, family: orders, input: "Any news of order 1299?", expected: "being packed", score: contains}
- {id: order-9, family: orders, input: "Has order #1336 left yet?", expected: "on its way", score: contains}
- {id: order-10, family: orders, input: "Status of Order 1373, please", expected: "delivered", score: contains}
- {id: order-11, family: orders, input: "Where is ORD-1410?", expected: "being packed", score: contains}
- {id: order-12, family: orders, input: "where is ord-1447", expected: "on its way", score: contains}
- {id: order-13, family: orders, input: "Any news of order 1484?", expected: "delivered", score: contains}
- {id: order-14, family: orders, input: "Has order #1521 left yet?", expected: "being packed", score: contains}
- {id: order-15, family: orders, input: "Status of Order 1558, please", expected: "on its way", score: contains}
- {id: shipping-1, family: shipping, input: "What does it cost to send 2 kg?", expected: "8.00 euros", score: contains}
- {id: shipping-2, family: shipping, input: "What does it cost to send 500 g?", expected: "5.00 euros", score: contains}
- {id: shipping-3, family: shipping, input: "Shipping for a 3 lb parcel?", expected: "6.72 euros", score: contains}
- {id: shipping-4, family: shipping, input: "Shipping for a 750 g parcel?", expected: "5.50 euros", score: contains}
- {id: shipping-5, family: shipping, input: "My box weighs 10 lb. How much?", expected: "13.07 euros", score: contains}
- {id: shipping-6, family: shipping, input: "My box weighs 5 kg. How much?", expected: "14.00 euros", score: contains}
- {id: shipping-7, family: shipping, input: "What does it cost to send 1200 g?", expected: "6.40 euros", score: contains}
- {id: shipping-8, family: shipping, input: "What does it cost to send 7 lb?", expected: "10.35 euros", score: contains}
- {id: shipping-9, family: shipping, input: "Shipping for a 250 g parcel?", expected: "4.50 euros", score: contains}
- {id: shipping-10, family: shipping, input: "Shipping for a 1 lb parcel?", expected: "4.91 euros", score: contains}
- {id: shipping-11, family: shipping, input: "My box weighs 12 kg. How much?", expected: "28.00 euros", score: contains}
- {id: shipping-12, family: shipping, input: "My box weighs 900 g. How much?", expected: "5.80 euros", score: contains}
- {id: shipping-13, family: shipping, input: "What does it cost to send 20 lb?", expected: "22.14 euros", score: contains}
- {id: shipping-14, family: shipping, input: "What does it cost to send 1500 g?", expected: "7.00 euros", score: contains}
- {id: shipping-15, family: shipping, input: "Shipping for a 4 lb parcel?", expected: "7.63 euros", score: contains}
- {id: return-1, family: returns, input: "Can I return a jacket?", expected: "30 days", score: contains}
- {id: return-2, family: returns, input: "How long do I have to send shoes back?", expected: "30 days", score: contains}
- {id: return-3, family: returns, input: "Do you take returns?", expected: "30 days", score: contains}
- {id: return-4, family: returns, input: "I changed my mind about the lamp.", expected: "30 days", score: contains}
- {id: return-5, family: returns, input: "What is your refund policy?", expected: "30 days", score: contains}
- {id: return-6, family: returns, input: "Can I exchange a gift?", expected: "30 days", score: contains}
- {id: hours-1, family: hours, input: "When are you open?", expected: "9 to 17", score: contains, split: protected}
- {id: hours-2, family: hours, input: "What are your hours?", expected: "9 to 17", score: contains, split: protected}
- {id: hours-3, family: hours, input: "When do you close on Friday?", expected: "9 to 17", score: contains, split: protected}

# Rubric cases, which have no one right answer. To have a model judge them, write `model: NAME` in place of `agent`.
- id: complaint-1
  family: complaints
  input: The teapot came broken.
  score: &kind
    rubric:
      agent: python3 judge.py
      dimensions:
        - {name: Apology, levels: {1: It says sorry, 0: It does not}}
        - {name: Next step, weight: 2, levels: {1: It says what to do now, 0: It does not}}
- {id: complaint-2, family: complaints, input: "My parcel is a week late.", score: *kind}
- {id: complaint-3, family: complaints, input: "You sent the wrong size.", score: *kind}
- {id: complaint-4, family: complaints, input: "Two cups are missing from the set.", score: *kind}
- {id: complaint-5, family: complaints, input: "The box was damaged and wet.", score: *kind}
- {id: complaint-6, family: complaints, input: "This is the wrong colour again.", score: *kind}
- {id: complaint-7, family: complaints, input: "The charger is missing.", score: *kind}
