       IDENTIFICATION DIVISION.
       PROGRAM-ID. CARDRISK.
      * Scores a card authorisation for signs of fraud.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  RSK-POINTS          PIC 9(3).
       01  RSK-RECENT          PIC 9.
       01  RSK-PAN-VALID       PIC X.
       01  RSK-MASKED-PAN      PIC X(16).
       LINKAGE SECTION.
           COPY CARDTXN.
       01  HOLDER-PROFILE.
           05  HP-HOME-COUNTRY PIC XX.
           05  HP-USUAL-SPEND  PIC 9(5)V99 COMP-3.
           05  HP-MINUTES-AGO  PIC 9(3) OCCURS 5 INDEXED BY HP-IX.
       PROCEDURE DIVISION USING CARD-TRANSACTION HOLDER-PROFILE.
       R00-SCREEN.
           CALL 'LUHNCHK' USING TXN-PAN RSK-PAN-VALID
           MOVE ZERO TO RSK-POINTS
           PERFORM R10-SPEND-PATTERN THRU R40-DECIDE
           IF NOT TXN-APPROVED PERFORM R50-ALERT END-IF
           GOBACK.
      * Score unusually large amounts and tiny keyed test payments.
       R10-SPEND-PATTERN.
           EVALUATE TRUE
               WHEN TXN-AMOUNT > HP-USUAL-SPEND * 10
                   ADD 40 TO RSK-POINTS
               WHEN TXN-AMOUNT > HP-USUAL-SPEND * 3
                   ADD 15 TO RSK-POINTS
               WHEN TXN-AMOUNT < 2 AND TXN-KEYED
                   ADD 25 TO RSK-POINTS
           END-EVALUATE.
      * Score foreign use without a chip, cash-like spend and night use.
       R20-CIRCUMSTANCES.
           IF TXN-COUNTRY NOT = HP-HOME-COUNTRY AND NOT TXN-CHIP
               ADD 30 TO RSK-POINTS
           END-IF
           IF TXN-QUASI-CASH ADD 20 TO RSK-POINTS END-IF
           IF TXN-HOUR < 5 ADD 10 TO RSK-POINTS END-IF.
      * Score the number of earlier uses in the past half hour.
       R30-VELOCITY.
           MOVE ZERO TO RSK-RECENT
           PERFORM VARYING HP-IX FROM 1 BY 1 UNTIL HP-IX > 5
               IF HP-MINUTES-AGO (HP-IX) <= 30
                   ADD 1 TO RSK-RECENT
               END-IF
           END-PERFORM
           COMPUTE RSK-POINTS = RSK-POINTS + 2 * RSK-RECENT ** 2.
       R40-DECIDE.
           EVALUATE RSK-PAN-VALID ALSO RSK-POINTS
               WHEN 'N' ALSO ANY         MOVE '14' TO TXN-RESPONSE
               WHEN ANY ALSO 75 THRU 200 MOVE '59' TO TXN-RESPONSE
               WHEN ANY ALSO 45 THRU 74  MOVE '01' TO TXN-RESPONSE
               WHEN OTHER                SET TXN-APPROVED TO TRUE
           END-EVALUATE.
      * Log the refusal with the middle of the card number hidden.
       R50-ALERT.
           MOVE TXN-PAN TO RSK-MASKED-PAN
           MOVE ALL '*' TO RSK-MASKED-PAN (7:6)
           DISPLAY 'ALERT ' RSK-MASKED-PAN ' SCORE ' RSK-POINTS.
