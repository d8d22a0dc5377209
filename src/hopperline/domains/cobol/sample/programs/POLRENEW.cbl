       IDENTIFICATION DIVISION.
       PROGRAM-ID. POLRENEW.
      * Prices next year's cover and records the renewal offer.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
           EXEC SQL INCLUDE SQLCA END-EXEC.
       01  RN-CLAIMS           PIC S9(4) COMP.
       01  RN-OFFER            PIC S9(5)V99 COMP-3.
       01  RN-DISCOUNT         PIC V99.
       LINKAGE SECTION.
           COPY POLICY.
       PROCEDURE DIVISION USING POLICY-RECORD.
       RN-MAIN.
           PERFORM RN-COUNT-CLAIMS
           IF SQLCODE = ZERO
               PERFORM RN-STEP-BONUS THRU RN-SAVE-OFFER
           END-IF
           MOVE SQLCODE TO RETURN-CODE
           GOBACK.
       RN-COUNT-CLAIMS.
           EXEC SQL
               SELECT COUNT(*) INTO :RN-CLAIMS FROM CLAIM
                WHERE POLICY_NO = :POL-NUMBER
                  AND LOSS_DATE > CURRENT DATE - 1 YEAR
           END-EXEC.
      * A clean year adds one year of bonus. Each claim costs two.
       RN-STEP-BONUS.
           IF RN-CLAIMS = ZERO
               ADD 1 TO POL-CLAIM-FREE-YRS
           ELSE
               COMPUTE POL-CLAIM-FREE-YRS = FUNCTION MAX
                   (0, POL-CLAIM-FREE-YRS - 2 * RN-CLAIMS)
           END-IF.
      * Index the sum insured by 3 percent and rate it per thousand.
       RN-BASE-PRICE.
           MULTIPLY 1.03 BY POL-SUM-INSURED ROUNDED
           COMPUTE RN-OFFER ROUNDED = POL-SUM-INSURED / 1000 * 3.4
           IF POL-HAS-FLOOD
               ADD 65 TO RN-OFFER
           END-IF.
      * Reward claim-free years and a high voluntary excess.
       RN-DISCOUNTS.
           EVALUATE POL-CLAIM-FREE-YRS
               WHEN ZERO      MOVE ZERO TO RN-DISCOUNT
               WHEN 1 THRU 4  MOVE .15 TO RN-DISCOUNT
               WHEN OTHER     MOVE .35 TO RN-DISCOUNT
           END-EVALUATE
           IF POL-EXCESS >= 500 ADD .05 TO RN-DISCOUNT END-IF
           COMPUTE RN-OFFER ROUNDED = RN-OFFER * (1 - RN-DISCOUNT).
      * Without a claim the price may rise by a fifth at most.
       RN-CAP-RISE.
           IF RN-CLAIMS = ZERO AND RN-OFFER > POL-PREMIUM * 1.2
               COMPUTE RN-OFFER = POL-PREMIUM * 1.2
           END-IF.
       RN-SAVE-OFFER.
           EXEC SQL
               INSERT INTO RENEWAL (POLICY_NO, SUM_INSURED, PREMIUM)
               VALUES (:POL-NUMBER, :POL-SUM-INSURED, :RN-OFFER)
           END-EXEC.
