<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Receipt_Id__c</fullName>
    <description>The same each time this receipt is published.</description>
    <label>Receipt ID</label>
    <length>255</length>
    <type>Text</type>
</CustomField>
